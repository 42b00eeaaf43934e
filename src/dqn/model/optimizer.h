#pragma once

#include "dqn/model/optimizers/adam.h"
#include "dqn/model/optimizers/rmsprop.h"
#include "dqn/model/rule_choice.h"

namespace dqn {

// An optimiser has `Prepare`, called once per update, and `Update`, called for each weight with two
// running moments that start at 0. With no gradient and no first moment, the weight must stay.
using OptimizerChoice = RuleChoice<Adam, RmsProp>;

struct Update {
  OptimizerChoice::Any optimizer;  // Already prepared.
  float max_grad_norm = 0;         // 0 is no limit.

  // What the gradient is multiplied by to respect the limit.
  DQN_HOST_DEVICE float GradientScale(float norm) const {
    return max_grad_norm > 0 && norm > max_grad_norm ? max_grad_norm / norm : 1;
  }
};

// A target weight, moved this share of the way to the online one. 1 is an exact copy.
DQN_HOST_DEVICE inline float Blended(float target, float online, float share) {
  return share == 1 ? online : target + share * (online - target);
}

}  // namespace dqn
