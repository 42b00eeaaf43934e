#pragma once

#include "dqn/model/losses/loss.h"

namespace dqn {

// Half the squared error, whose gradient is equation 3 of Mnih et al. (2013).
struct SquaredLoss {
  static constexpr char kName[] = "squared";
  static constexpr bool kNeedsNextAtoms = false;

  void Describe(Options& /*options*/) {}

  Readout readout() const { return {}; }

  DQN_HOST_DEVICE LossValue operator()(const float* q, const Target& target, float* d_q) const {
    *d_q = *q - target.Value();
    return {.loss = 0.5f * *d_q * *d_q, .priority = std::fabs(*d_q)};
  }
};

}  // namespace dqn
