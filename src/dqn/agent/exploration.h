#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "dqn/base/options.h"
#include "dqn/base/random.h"
#include "dqn/base/schedule.h"

namespace dqn {

struct EpsilonSchedule {
  double epsilon_start = 1;
  double epsilon_end = 0.1;
  int64_t epsilon_decay_steps = 1'000'000;

  void Describe(Options& options) {
    options.Section("Exploration");
    options.Add("epsilon_start", epsilon_start, {0, 1},
                "Share of random actions after the warm-up.");
    options.Add("epsilon_end", epsilon_end, {0, 1}, "Share of random actions in the end.");
    options.Add("epsilon_decay_steps", epsilon_decay_steps, {1, kMaxSteps},
                "Steps after the warm-up over which epsilon moves, linearly.");
  }

  double At(int64_t steps_after_warmup) const {
    return Ramp(epsilon_start, epsilon_end, epsilon_decay_steps, steps_after_warmup);
  }
};

// With probability epsilon, a random action of those that the mask, if any, allows. Otherwise
// nothing: ask the network.
inline std::optional<int> Explore(double epsilon, int actions, const uint8_t* mask,
                                  Random& random) {
  if (!random.Chance(epsilon)) return std::nullopt;
  if (mask == nullptr) return random.Below(actions);
  int action = -1;
  for (auto skip = random.Below(std::count(mask, mask + actions, 1)); skip >= 0;) {
    skip -= mask[++action];
  }
  return action;
}

}  // namespace dqn
