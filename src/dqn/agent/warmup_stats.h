#pragma once

#include "dqn/model/input_stats.h"
#include "dqn/replay/replay.h"

namespace dqn {

// From frames spread evenly through the replay: each pixel's most frequent value, if asked for, and
// what standardises each feature. A feature that is only ever 0 or 1 is left as it is.
InputStats MeasureInputs(const Replay& replay, bool with_background);

}  // namespace dqn
