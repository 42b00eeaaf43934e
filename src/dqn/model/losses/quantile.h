#pragma once

#include "dqn/model/losses/loss.h"

namespace dqn {

// QR-DQN (Dabney et al. 2018). Atom i estimates the (i + 1/2) / N quantile of the return. The loss
// is summed over the atoms, and averaged over the target's.
struct QuantileLoss {
  static constexpr char kName[] = "quantile";
  static constexpr bool kNeedsNextAtoms = true;
  int quantiles = 200;
  float kappa = 1;

  void Describe(Options& options) {
    options.Add("quantiles", quantiles, {1, kMaxAtoms}, "Atoms of the quantile loss.");
    options.Add("quantile_kappa", kappa, {1e-6, 1e6},
                "Error below which the quantile loss is squared.");
  }

  Readout readout() const { return {.atoms = quantiles}; }

  DQN_HOST_DEVICE LossValue operator()(const float* atoms, const Target& target,
                                       float* d_atoms) const {
    const float share = 1 / static_cast<float>(quantiles);
    // A sum for each atom lets the inner loop run in vectors, and in a fixed order.
    float losses[kMaxAtoms];
    for (int i = 0; i < quantiles; ++i) losses[i] = d_atoms[i] = 0;
    for (int j = 0; j < quantiles; ++j) {
      const float sample = target.reward + target.discount * target.next_atoms[j];
      for (int i = 0; i < quantiles; ++i) {
        const float error = atoms[i] - sample;
        const float clipped = Clamp(error, -kappa, kappa);
        const float level = (static_cast<float>(i) + 0.5f) * share;
        const float slope = std::fabs(level - (error > 0 ? 1.0f : 0.0f)) * clipped;
        d_atoms[i] += slope;
        losses[i] += slope * (error - 0.5f * clipped);
      }
    }
    float loss = 0;
    for (int i = 0; i < quantiles; ++i) {
      loss += losses[i] * share / kappa;
      d_atoms[i] *= share / kappa;
    }
    return {.loss = loss, .priority = loss};
  }
};

}  // namespace dqn
