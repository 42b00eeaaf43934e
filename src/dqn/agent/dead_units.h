// Hidden units that output 0 for every state, and so get no gradient. A convolution's units are its
// channels.
#pragma once

#include "dqn/agent/learner.h"
#include "dqn/replay/replay.h"

namespace dqn {

// Over 128 states from the replay, which must have a transition. They follow from `seed` and
// `step`.
double MeasureDeadUnitFraction(Learner& learner, const Replay& replay, uint64_t seed, int64_t step);

// Throws a DivergenceError if all units of a layer are dead, since Q then ignores the state for
// good.
void CheckForDeadLayer(Learner& learner, const Replay& replay, uint64_t seed, int64_t step);

}  // namespace dqn
