// A sweep's file, and the runs that it stands for. docs/sweeps.md describes it.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "dqn/run/resolve.h"
#include "dqn/sweep/slurm_options.h"

namespace dqn {

struct SweepVariant {
  std::string name;
  Settings options;
};

// The runs are numbered by variant, then by game, then by seed.
struct Sweep {
  std::filesystem::path path;
  std::string text;  // Of the file.
  Names games;
  std::vector<int64_t> seeds;
  SettingsFile options;
  std::vector<SweepVariant> variants;
  Settings evaluation;  // Flags, as for `dqn eval`.
  bool drop_replay = false;
  SlurmOptions slurm;

  size_t run_count() const { return variants.size() * games.size() * seeds.size(); }
  const SweepVariant& GetVariant(size_t run_index) const {
    return variants.at(run_index / seeds.size() / games.size());
  }
  GivenSettings GetGivenSettings(size_t run_index) const;
};

struct SweepRun {
  size_t index = 0;
  std::string variant;
  Config config;  // Under today's defaults. A stored run may have others.

  // variant/game-seedN, safe as a path.
  std::filesystem::path GetName() const { return GetName(config.seed); }
  std::filesystem::path GetName(int64_t seed) const;
};

// These throw an InputError that names the file and the fault. Reading leaves the runs' settings
// unchecked, so that a process that needs one run does not pay for all.
Sweep ReadSweep(const std::filesystem::path& path);
SweepRun ResolveRun(const Sweep& sweep, size_t run_index, const EnvCatalog& catalog);
std::vector<SweepRun> ResolveAllRuns(const Sweep& sweep, const EnvCatalog& catalog);

}  // namespace dqn
