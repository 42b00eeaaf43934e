#pragma once

#include "dqn/model/losses/loss.h"

namespace dqn {

// The error clipping of Mnih et al. (2015): the error is clipped in the gradient, not in the loss.
struct HuberLoss {
  static constexpr char kName[] = "huber";
  static constexpr bool kNeedsNextAtoms = false;
  float delta = 1;

  void Describe(Options& options) {
    options.Add("huber_delta", delta, {1e-6, 1e6},
                "Largest error that the Huber loss passes back, in multiples of reward_unit.");
  }

  Readout readout() const { return {}; }

  DQN_HOST_DEVICE LossValue operator()(const float* q, const Target& target, float* d_q) const {
    const float error = *q - target.Value();
    *d_q = Clamp(error, -delta, delta);
    return {.loss = *d_q * (error - 0.5f * *d_q), .priority = std::fabs(error)};
  }
};

}  // namespace dqn
