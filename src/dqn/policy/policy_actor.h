#pragma once

#include "dqn/env/encoder.h"
#include "dqn/env/frame_stack.h"
#include "dqn/policy/q_function.h"

namespace dqn {

// Plays a policy greedily, from an environment's own observations. It owns the preprocessing. It is
// deterministic: a noisy policy acts with its mean weights.
class PolicyActor {
 public:
  explicit PolicyActor(const Policy& policy) : PolicyActor(policy, policy.spaces) {}

  // For observations in another form that gives the same frames, such as images of another size.
  PolicyActor(const Policy& policy, const Spaces& spaces);

  // Call before each game.
  void Reset() { started_ = false; }

  // Returns an index into the combinations of Spaces::action.
  int Act(const Observation& observation);

  // The network's input at the last Act.
  std::span<const uint8_t> state() const { return stack_.pixels(); }

 private:
  Encoder encoder_;
  QFunction network_;
  FrameStack stack_;
  std::vector<uint8_t> frame_;
  bool started_ = false;
};

}  // namespace dqn
