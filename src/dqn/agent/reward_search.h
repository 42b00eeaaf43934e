// For a run that has found no reward. All its Q-values are then about equal, so its greedy actions
// dither as random ones do, and never cross Freeway's road. Holding each random action for a while
// goes much further (Dabney et al. 2021).
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

#include "dqn/base/archive.h"
#include "dqn/base/random.h"

namespace dqn {

class RewardSearch {
 public:
  // It starts at `after_steps`, unless that is 0 or a reward has come by then.
  explicit RewardSearch(int64_t after_steps) : after_steps_(after_steps) {}

  void NoteReward(int64_t step) { first_reward_step_ = std::min(first_reward_step_, step); }

  bool Started(int64_t step) const {
    return after_steps_ > 0 && after_steps_ <= step && after_steps_ < first_reward_step_;
  }

  // Negative until there has been one.
  int64_t StepsAfterFirstReward(int64_t step) const { return step - first_reward_step_; }

  // The step at which `env` began the hold that `step` is in. Each span of its steps is cut into
  // holds of one length, a power of two, so that there is no hold to save.
  static int64_t HoldStart(uint64_t seed, int64_t step, int env, int envs) {
    constexpr int kDoublings = 8;
    const int64_t span = (step / envs) >> kDoublings;
    const int doublings = Random(seed, Purpose::kHeldActions, span, env).Below(kDoublings + 1);
    return step - step % (int64_t{envs} << doublings);
  }

  void State(Archive& archive) {
    archive("first_reward_step", first_reward_step_);
    Archive::Require(first_reward_step_ >= 0, "first_reward_step");
  }

 private:
  int64_t after_steps_;
  int64_t first_reward_step_ = std::numeric_limits<int64_t>::max();
};

}  // namespace dqn
