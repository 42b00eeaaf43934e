// Every setting of a run.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "dqn/agent/dqn_options.h"
#include "dqn/agent/sarsa_agent.h"
#include "dqn/backend/backend.h"

namespace dqn {

struct StopRule {
  int64_t steps = static_cast<int64_t>(kMaxSteps);
  double minutes = kInfinity;
  double stop_at_score = kInfinity;
};

struct Upkeep {
  int64_t eval_every_steps = 0;
  int eval_episodes = 10;
  int64_t log_every_steps = 10'000;
  double checkpoint_every_seconds = 0;
};

enum class AgentKind { kDqn, kSarsa };

// Where a resolved Config's values came from.
struct ConfigOrigins {
  Settings defaults;  // The preset's values, with the derived ones on top.
  Names overrides;    // The options whose values are not those.
  std::vector<std::pair<std::string, Names>> derived;  // A cause, and the defaults that it set.
  Names refusals;  // A message for each option that was given, and can have no effect.
};

struct Config {
  static constexpr int64_t kNoSeed = -1;
  static constexpr char kUnknownSignature[] = "unknown";  // Of a run that did not record one.

  std::string preset = "fast";
  int64_t seed = kNoSeed;
  std::string init_from;
  StopRule stop;
  AgentKind agent = AgentKind::kDqn;
  DqnOptions dqn;
  SarsaOptions sarsa;
  std::string custom_loss;  // The names of the caller's CustomRules.
  std::string custom_exploration;
  std::string env_signature;
  Upkeep upkeep;
  DeviceOptions device;
  int64_t memory_limit_mb = 0;

  // Not settings.
  std::string game;                              // The game's name, however `env` gives it.
  std::shared_ptr<const ConfigOrigins> origins;  // Set by ResolveConfig.

  void Describe(Options& options);
};

// Migrates saved settings, and gives a value for every option. One that is newer than a run's saved
// settings so gets its default, and not the preset's value; that default must keep the older
// behaviour.
Settings WithDefaults(Settings settings);

// The settings that make a run the experiment that it is, as TOML.
std::string IdentityOf(Config config);

// Throws an InputError that names each such setting in which `config` differs from `saved`.
void RequireSameIdentity(const Settings& saved, Config config);

}  // namespace dqn
