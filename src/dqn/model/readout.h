#pragma once

#include "dqn/base/options.h"
#include "dqn/base/portable_math.h"

namespace dqn {

inline constexpr int kMaxAtoms = 256;

// How one action's outputs, its atoms, become a Q-value. The loss decides it. It is plain data, so
// a policy can act without knowing the loss.
struct Readout {
  enum class Kind {
    kMean,     // The atoms are returns: one value, or quantiles.
    kSoftmax,  // The atoms are the logits of returns spaced evenly from `min` to `max`.
  };

  Kind kind = Kind::kMean;
  int atoms = 1;
  float min = 0;
  float max = 0;

  void Describe(Options& options) {
    options.AddChoice("readout", kind, {"mean", "softmax"}, "");
    options.Add("readout_atoms", atoms, {1, kMaxAtoms}, "");
    options.Add("readout_min", min, {-1e38, 1e38}, "");
    options.Add("readout_max", max, {-1e38, 1e38}, "");
  }

  DQN_HOST_DEVICE float spacing() const { return (max - min) / static_cast<float>(atoms - 1); }
  DQN_HOST_DEVICE float ReturnAt(int atom) const {
    return min + static_cast<float>(atom) * spacing();
  }

  // Logits are turned into probabilities on the way.
  DQN_HOST_DEVICE float Q(float* values) const {
    float sum = 0;
    if (kind == Kind::kMean) {
      for (int i = 0; i < atoms; ++i) sum += values[i];
      return sum / static_cast<float>(atoms);
    }
    Softmax(values, atoms);
    for (int i = 0; i < atoms; ++i) sum += values[i] * ReturnAt(i);
    return sum;
  }
};

}  // namespace dqn
