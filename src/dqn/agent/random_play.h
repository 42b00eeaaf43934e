#pragma once

#include <cstdint>
#include <vector>

#include "dqn/env/environment.h"

namespace dqn {

// A short look at an environment before a run, the same for every seed. The agent never learns
// from it. A user's own environment is only reset, as its steps may be slow or have effects.
struct RandomPlay {
  RandomPlay(Environment& env, StackShape stack);

  std::vector<uint8_t> states;    // Back to back; none for a user's own environment.
  int64_t bytes_per_replay_step;  // From how well the frames compress.
};

}  // namespace dqn
