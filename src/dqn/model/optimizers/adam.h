#pragma once

#include <cmath>
#include <cstdint>

#include "dqn/base/host_device.h"
#include "dqn/base/options.h"

namespace dqn {

// Kingma and Ba (2015), Algorithm 1: epsilon is added to the root of the corrected moment.
struct Adam {
  static constexpr char kName[] = "adam";
  static constexpr double kBeta1 = 0.9;
  static constexpr double kBeta2 = 0.999;

  float epsilon = 1e-8f;
  float step_size = 0;
  float root_correction = 0;

  void Describe(Options& options) {
    options.Add("adam_epsilon", epsilon, {1e-20, 1e3}, "Added to Adam's denominator.");
  }

  // `update` counts from 1.
  void Prepare(double learning_rate, int64_t update) {
    step_size = static_cast<float>(learning_rate / (1 - Power(kBeta1, update)));
    root_correction = static_cast<float>(1 / std::sqrt(1 - Power(kBeta2, update)));
  }

  DQN_HOST_DEVICE void Update(float gradient, float& weight, float& mean,
                              float& mean_square) const {
    mean += static_cast<float>(1 - kBeta1) * (gradient - mean);
    mean_square += static_cast<float>(1 - kBeta2) * (gradient * gradient - mean_square);
    weight -= step_size * mean / (std::sqrt(mean_square) * root_correction + epsilon);
  }

  // std::pow may round differently from one C library to the next; products do not.
  static double Power(double base, int64_t exponent) {
    double power = 1;
    for (; exponent > 0; exponent /= 2, base *= base) power *= exponent % 2 == 1 ? base : 1;
    return power;
  }
};

}  // namespace dqn
