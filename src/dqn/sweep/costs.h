// What a sweep's runs will take.
#pragma once

#include <map>
#include <span>
#include <string>

#include "dqn/run/memory_estimate.h"
#include "dqn/sweep/sweep_file.h"

namespace dqn {

class Costs {
 public:
  // Construct it early: it takes this process's present size for that of a run's program.
  Costs(const Sweep& sweep, const EnvCatalog& catalog);

  // The first call for each environment and shape of convolutions plays a few random steps.
  int64_t EstimateHostBytes(const SweepRun& run);
  int64_t EstimateGpuBytes(const SweepRun& run) { return GetEstimate(run).gpu_bytes; }

  // Core-hours, memory and disk, in words. It times a bounded number of the variants.
  std::string Describe(std::span<const SweepRun> runs);

 private:
  const MemoryNeed& GetEstimate(const SweepRun& run);

  const Sweep& sweep_;
  const EnvCatalog& catalog_;
  int64_t program_bytes_;
  std::map<std::string, MemoryProfile> profiles_;  // By GetMemoryProfileKey.
  std::map<size_t, MemoryNeed> estimates_;         // One for all seeds of a variant and game.
};

}  // namespace dqn
