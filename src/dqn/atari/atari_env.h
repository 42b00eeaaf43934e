#pragma once

#include <memory>

#include "dqn/env/environment.h"

namespace dqn::atari {

// An Atari game with the papers' preprocessing. `options.env` is a name from GameNames, or a path.
std::unique_ptr<Environment> MakeAtari(const EnvOptions& options);

}  // namespace dqn::atari
