#pragma once

#include "dqn/base/names.h"

namespace dqn::cli {

// Copies each pipe that the command's arguments name as an input into a file in memory, which can
// be read more than once and survives exec. Returns the arguments with those files in the pipes'
// place.
Names BufferPipedInputs(Names args);

}  // namespace dqn::cli
