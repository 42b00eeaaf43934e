#pragma once

#include "dqn/model/targets/bootstrap.h"

namespace dqn {

// Double DQN (van Hasselt et al. 2016): the online network picks, and the target network values.
struct DoubleTarget {
  static constexpr char kName[] = "double";
  static constexpr ExtraPass kExtraPass = ExtraPass::kNextOnline;

  void Describe(Options& /*options*/) {}

  DQN_HOST_DEVICE Bootstrap operator()(const Head& head, const Transition& transition,
                                       const SampleOutputs& outputs) const {
    const int action = QRow(head, outputs.next_online, outputs.next_mask).Greedy();
    return {transition.reward, QRow(head, outputs.next_target).Q(action), action};
  }
};

}  // namespace dqn
