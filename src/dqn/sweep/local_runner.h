#pragma once

#include "dqn/sweep/costs.h"
#include "dqn/sweep/sweep_directory.h"

namespace dqn {

// Executes the unfinished runs on this machine, each in a process of its own, as many at once as
// the cores, the memory and the GPUs allow, and updates their summaries. `self` is the dqn command.
// The runs save and stop if `hooks` asks for a stop, or if this process dies. A run that another
// process is executing is waited for.
void RunLocally(const SweepDirectory& directory, std::span<const SweepRun> runs,
                std::span<RunSummary> summaries, const Names& self, int cores, Costs& costs,
                const RunHooks& hooks);

}  // namespace dqn
