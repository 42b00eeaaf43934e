#include "dqn/policy/policy_actor.h"

namespace dqn {

PolicyActor Policy::actor() const { return PolicyActor(*this); }

PolicyActor::PolicyActor(const Policy& policy, const Spaces& spaces)
    : encoder_(spaces, policy.settings.env),
      network_(policy),
      stack_(policy.stack()),
      frame_(policy.frame.bytes()) {
  policy.RequireFit({"this observation", encoder_.shape(), policy.actions, 1, "", spaces});
}

int PolicyActor::Act(const Observation& observation) {
  encoder_.Encode(observation, frame_);  // If this throws, the stack is as it was.
  std::ranges::copy(frame_, stack_.Advance().begin());
  if (!started_) stack_.Restart();
  started_ = true;
  return network_.Greedy(state(), observation.mask.empty() ? nullptr : observation.mask.data());
}

}  // namespace dqn
