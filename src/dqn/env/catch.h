// A game that is learnt in seconds and needs no ROM. A ball falls straight down a 7x7 board, and a
// paddle in the bottom row moves left or right. A catch scores 1 and a miss -1; either ends the
// game.
#pragma once

#include <memory>

#include "dqn/env/environment.h"

namespace dqn {

inline constexpr char kCatchName[] = "catch";

// Of the options, only `sticky_actions` and `max_game_frames` apply.
std::unique_ptr<Environment> MakeCatch(const EnvOptions& options);

}  // namespace dqn
