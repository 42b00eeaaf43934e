#pragma once

#include "dqn/model/losses/loss.h"

namespace dqn {

// C51 (Bellemare et al. 2017): the cross-entropy with the next state's distribution of returns,
// discounted, shifted by the reward, and projected back onto the atoms.
struct CategoricalLoss {
  static constexpr char kName[] = "categorical";
  static constexpr bool kNeedsNextAtoms = true;
  Readout support{Readout::Kind::kSoftmax, 51, -10, 10};

  void Describe(Options& options) {
    options.Add("categorical_atoms", support.atoms, {2, kMaxAtoms},
                "Atoms of the categorical loss.");
    options.AddNumberOrAuto(
        "categorical_min", support.min, {-1e9, 1e9},
        "The return at the categorical loss's first atom; auto is minus categorical_max.");
    options.AddNumberOrAuto(
        "categorical_max", support.max, {-1e9, 1e9},
        "The return at the categorical loss's last atom; auto fits the run's returns.");
  }

  Readout readout() const { return support; }

  DQN_HOST_DEVICE LossValue operator()(const float* logits, const Target& target,
                                       float* d_logits) const {
    Project(target, d_logits);
    const float loss = CrossEntropy(logits, support.atoms, d_logits);
    return {.loss = loss, .priority = loss};
  }

  // Each moved atom shares its mass between two neighbours, in parts that always add up to 1.
  DQN_HOST_DEVICE void Project(const Target& target, float* masses) const {
    const int last = support.atoms - 1;
    for (int i = 0; i <= last; ++i) masses[i] = 0;
    for (int i = 0; i <= last; ++i) {
      const float moved = target.reward + target.discount * support.ReturnAt(i);
      const float place =
          Clamp((moved - support.min) / support.spacing(), 0, static_cast<float>(last));
      const int below = place < static_cast<float>(last) ? static_cast<int>(place) : last - 1;
      const float upper_part = place - static_cast<float>(below);
      masses[below] += target.next_atoms[i] * (1 - upper_part);
      masses[below + 1] += target.next_atoms[i] * upper_part;
    }
  }
};

}  // namespace dqn
