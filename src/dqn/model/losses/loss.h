// What a loss is given, and what it gives back. docs/extending.md walks through writing one.
#pragma once

#include "dqn/model/readout.h"

namespace dqn {

// The return to learn: reward + discount * (what follows the next state).
struct Target {
  float reward;
  float discount;
  float next_value;
  // The next action's quantiles, or its probabilities. Only for a loss with kNeedsNextAtoms.
  const float* next_atoms;

  DQN_HOST_DEVICE float Value() const { return reward + discount * next_value; }
};

struct LossValue {
  float loss;
  float priority;  // For prioritised replay.
};

// Takes the wanted probabilities in `d_logits`, and leaves the gradient there.
DQN_HOST_DEVICE inline float CrossEntropy(const float* logits, int count, float* d_logits) {
  float probabilities[kMaxAtoms] = {};
  for (int i = 0; i < count; ++i) probabilities[i] = logits[i];
  const float log_total = Softmax(probabilities, count);
  float loss = 0;
  for (int i = 0; i < count; ++i) {
    loss += d_logits[i] * (log_total - logits[i]);
    d_logits[i] = probabilities[i] - d_logits[i];
  }
  return loss;
}

}  // namespace dqn
