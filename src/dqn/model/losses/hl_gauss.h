#pragma once

#include "dqn/model/losses/loss.h"

namespace dqn {

// HL-Gauss (Imani and White 2018; Farebrother et al. 2024): the cross-entropy with a Gaussian
// around the target's value, cut into one bin for each atom.
struct HlGaussLoss {
  static constexpr char kName[] = "hl_gauss";
  static constexpr bool kNeedsNextAtoms = false;
  Readout support{Readout::Kind::kSoftmax, 51, -10, 10};
  float sigma_bins = 0.75f;

  void Describe(Options& options) {
    options.Add("hl_gauss_bins", support.atoms, {2, kMaxAtoms}, "Bins of the HL-Gauss loss.");
    options.AddNumberOrAuto(
        "hl_gauss_min", support.min, {-1e9, 1e9},
        "The centre of the HL-Gauss loss's first bin; auto is minus hl_gauss_max.");
    options.AddNumberOrAuto(
        "hl_gauss_max", support.max, {-1e9, 1e9},
        "The centre of the HL-Gauss loss's last bin; auto fits the run's returns.");
    options.Add("hl_gauss_sigma_bins", sigma_bins, {0.01, 100}, "Its standard deviation, in bins.");
  }

  Readout readout() const { return support; }

  DQN_HOST_DEVICE LossValue operator()(const float* logits, const Target& target,
                                       float* d_logits) const {
    const float value = Clamp(target.Value(), support.min, support.max);
    const float centre = (value - support.min) / support.spacing();
    const auto below = [&](int bin) {
      return Erf((static_cast<float>(bin) - 0.5f - centre) / (sigma_bins * 1.41421356f));
    };
    float lower = below(0);
    const float total = below(support.atoms) - lower;
    for (int i = 0; i < support.atoms; ++i) {
      const float upper = below(i + 1);
      d_logits[i] = (upper - lower) / total;
      lower = upper;
    }
    const float loss = CrossEntropy(logits, support.atoms, d_logits);

    float error = 0;  // Our mean minus the histogram's.
    for (int i = 0; i < support.atoms; ++i) error += d_logits[i] * support.ReturnAt(i);
    return {.loss = loss, .priority = std::fabs(error)};
  }
};

}  // namespace dqn
