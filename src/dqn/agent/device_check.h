#pragma once

#include "dqn/agent/learner.h"

namespace dqn {

// Makes a few small updates on the device and on the CPU. Throws an Error if they disagree.
void CheckAgainstCpu(LearnerOptions options, const Network& network, const DeviceOptions& device,
                     ThreadPool& pool);

}  // namespace dqn
