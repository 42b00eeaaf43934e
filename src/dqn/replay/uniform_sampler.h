#pragma once

#include <algorithm>
#include <vector>

#include "dqn/base/random.h"
#include "dqn/replay/replay.h"

namespace dqn {

// Draws with replacement, each transition as likely as any other. The replay must have one.
inline std::vector<Slot> SampleUniformly(const Replay& replay, int count, Random random) {
  int64_t longest = 0;
  for (int lane = 0; lane < replay.lanes(); ++lane) {
    longest = std::max(longest, replay.end(lane) - replay.begin(lane));
  }
  std::vector<Slot> slots;
  while (std::ssize(slots) < count) {
    const int lane = random.Below(replay.lanes());
    const Slot slot{lane, replay.begin(lane) + random.Below(longest)};
    if (replay.HasTransition(slot)) slots.push_back(slot);
  }
  return slots;
}

}  // namespace dqn
