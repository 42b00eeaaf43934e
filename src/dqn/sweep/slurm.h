#pragma once

#include "dqn/sweep/costs.h"
#include "dqn/sweep/sweep_directory.h"

namespace dqn {

// A batch script for each job array of the unfinished runs. `self` is the dqn command.
Names MakeSlurmScripts(const SweepDirectory& directory, std::span<const SweepRun> runs,
                       std::span<const RunSummary> summaries, const Names& self, Costs& costs);

// Submits them, unless some of the sweep's jobs are still queued or running. Says what it did.
std::string SubmitToSlurm(const SweepDirectory& directory, std::span<const SweepRun> runs,
                          const Names& scripts);

}  // namespace dqn
