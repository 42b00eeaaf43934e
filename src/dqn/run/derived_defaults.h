// Defaults that follow from something other than the preset.
#pragma once

#include "dqn/run/config.h"

namespace dqn {

// For a run that learns from rewards of any size.
Settings DeriveFromUnclippedRewards(bool has_custom_loss);

// For a run that starts from `policy`: its preprocessing, its network, and a loss that reads its
// outputs. The schedules of `defaults` go on from the policy's step, since their first phases would
// undo its skill.
Settings DeriveFromPolicy(const Policy& policy, Config defaults);

}  // namespace dqn
