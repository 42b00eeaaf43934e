#pragma once

#include <cmath>
#include <cstdint>

#include "dqn/base/host_device.h"
#include "dqn/base/options.h"

namespace dqn {

// RMSProp with epsilon under the root. Centred, it is the optimiser of DeepMind's code for the
// Nature paper, which divides by the gradient's standard deviation. The paper's "gradient momentum"
// is the decay of `mean`; the step itself has no momentum.
struct RmsProp {
  static constexpr char kName[] = "rmsprop";

  bool centered = true;
  float decay = 0.95f;
  float epsilon = 0.01f;
  float step_size = 0;

  void Describe(Options& options) {
    options.Add("rmsprop_centered", centered, "Subtract the squared mean gradient under the root.");
    options.Add("rmsprop_decay", decay, {0, 0.999999}, "Decay of RMSProp's running means.");
    options.Add("rmsprop_epsilon", epsilon, {1e-20, 1e3}, "Added under RMSProp's root.");
  }

  void Prepare(double learning_rate, int64_t /*update*/) {
    step_size = static_cast<float>(learning_rate);
  }

  DQN_HOST_DEVICE void Update(float gradient, float& weight, float& mean,
                              float& mean_square) const {
    mean += (centered ? 1 - decay : 0) * (gradient - mean);
    mean_square += (1 - decay) * (gradient * gradient - mean_square);
    // A steady gradient has a variance of 0, which rounding can turn negative.
    const float variance = std::fabs(mean_square - mean * mean);
    weight -= step_size * gradient / std::sqrt(variance + epsilon);
  }
};

}  // namespace dqn
