// Functions that give the same bits everywhere, which the C library's do not. They use only exactly
// rounded operations, and are accurate to a few parts in 10^7.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

#include "dqn/base/host_device.h"

namespace dqn {

// A NaN stays a NaN.
DQN_HOST_DEVICE inline float Clamp(float x, float low, float high) {
  const float raised = x < low ? low : x;
  return raised > high ? high : raised;
}

// x is limited to [-70, 70], which keeps results far from denormals and infinity.
DQN_HOST_DEVICE inline float Exp(float x) {
  constexpr float kRounder =
      0x1.8p23f;  // Adding it leaves the nearest whole number in the low bits.
  x = Clamp(x, -70, 70);
  const float shifted = x * 1.44269504f + kRounder;
  const float twos = shifted - kRounder;
  const float rest = (x - twos * 0.693359375f) + twos * 2.12194440e-4f;  // x - twos ln 2
  float series = 1.0f / 5040;
  for (const float term : {1.0f / 720, 1.0f / 120, 1.0f / 24, 1.0f / 6, 0.5f, 1.0f, 1.0f}) {
    series = series * rest + term;
  }
  return series * std::bit_cast<float>((std::bit_cast<uint32_t>(shifted) + 127) << 23);
}

// For x > 0. With x = 2^n m, ln m = 2 atanh((m - 1) / (m + 1)).
DQN_HOST_DEVICE inline float Log(float x) {
  int twos = 0;
  const double mantissa = 1.4142135623730951 * std::frexp(x, &twos);
  const double ratio = (mantissa - 1) / (mantissa + 1);
  double series = 0;
  for (const double term : {2.0 / 11, 2.0 / 9, 2.0 / 7, 2.0 / 5, 2.0 / 3, 2.0}) {
    series = series * ratio * ratio + term;
  }
  return static_cast<float>(series * ratio + (twos - 0.5) * 0.6931471805599453);
}

DQN_HOST_DEVICE inline float Pow(float x, float exponent) { return Exp(exponent * Log(x)); }

// Abramowitz and Stegun, formula 7.1.26. The error is absolute.
DQN_HOST_DEVICE inline float Erf(float x) {
  const double t = 1 / (1 + 0.3275911 * std::fabs(x));
  double series = 0;
  for (const double term : {1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592}) {
    series = (series + term) * t;
  }
  return std::copysign(static_cast<float>(1 - series * Exp(-x * x)), x);
}

// Turns logits into probabilities, in place. Returns the log of the sum of their exponentials.
DQN_HOST_DEVICE inline float Softmax(float* values, int count) {
  float largest = values[0];
  for (int i = 1; i < count; ++i) largest = values[i] > largest ? values[i] : largest;
  for (int i = 0; i < count; ++i) values[i] = Exp(values[i] - largest);
  float sum = 0;
  for (int i = 0; i < count; ++i) sum += values[i];
  for (int i = 0; i < count; ++i) values[i] /= sum;
  return largest + Log(sum);
}

}  // namespace dqn
