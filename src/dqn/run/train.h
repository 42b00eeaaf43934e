#pragma once

#include <filesystem>
#include <string>

#include "dqn/env/game.h"
#include "dqn/run/folder.h"
#include "dqn/run/progress.h"
#include "dqn/run/resolve.h"

namespace dqn {

struct TrainRequest {
  GivenSettings settings;
  // A run that is named here keeps the settings that are not given. If empty, the folder follows
  // from the game, preset and seed, and a run that is found there must have the same settings.
  std::filesystem::path out;
  // Without `out`, number the folder so that it is new. Settings cannot tell two functions apart.
  bool new_folder = false;
  // Without `out`, do so if no seed is given.
  bool new_folder_if_unseeded = false;
  // The settings are the run's whole description even with `out`, as in a sweep.
  bool describes_run = false;
  // With `describes_run`: a new run takes this run's recorded settings, as another seed of it.
  std::filesystem::path reference_run = {};
};

struct TrainResult {
  std::filesystem::path folder;
  bool finished = false;  // Otherwise it was asked to stop.
  Progress progress;
  int64_t seed = 0;
  std::string weights_hash;
  DeviceInfo device;
  std::string
      env;  // What an evaluation must be given as `env`; empty if the policy's name will do.

  std::string ToJson() const;
};

// The settings that Train would use, but for a seed that is still to be drawn. If the request
// describes the run, a started one still keeps each value that its user never overrode, so that a
// change of default does not invalidate it.
Config ResolveRunConfig(const TrainRequest& request, const EnvCatalog& catalog,
                        const RunFolder& directory);

// Starts a run, or continues the one in its folder. Bad input changes nothing on the disk.
TrainResult Train(const TrainRequest& request, const EnvCatalog& catalog,
                  const RunHooks& hooks = {});

// The same, for your own game. `settings` holds options by name, as in docs/options.md.
TrainResult Train(const GameFactory& make_game, Settings settings, const std::filesystem::path& out,
                  const RunHooks& hooks = {});

}  // namespace dqn
