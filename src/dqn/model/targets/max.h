#pragma once

#include "dqn/model/targets/bootstrap.h"

namespace dqn {

// Q-learning: the target network picks the next action, and values it.
struct MaxTarget {
  static constexpr char kName[] = "max";
  static constexpr ExtraPass kExtraPass = ExtraPass::kNone;

  void Describe(Options& /*options*/) {}

  DQN_HOST_DEVICE Bootstrap operator()(const Head& head, const Transition& transition,
                                       const SampleOutputs& outputs) const {
    const QRow next(head, outputs.next_target, outputs.next_mask);
    const int action = next.Greedy();
    return {transition.reward, next.Q(action), action};
  }
};

}  // namespace dqn
