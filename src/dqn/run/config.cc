#include "dqn/run/config.h"

#include <fmt/format.h>

#include <filesystem>

#include "dqn/agent/protocol.h"
#include "dqn/base/error.h"
#include "dqn/run/migration.h"
#include "dqn/run/presets.h"

namespace dqn {

void Config::Describe(Options& options) {
  options.Section("Run");
  options.AddChoice("preset", preset, Presets().names(), "The settings to start from.");
  options.Add("seed", seed, {kNoSeed, 9e18},
              "Fixes every random choice; -1 draws one, and records it.");
  options.Add("init_from", init_from,
              "A policy file or run whose weights a new run starts from. The network's shape, and "
              "the schedules' positions, default to the policy's.");
  options.AddChoice("agent", agent, {"dqn", "sarsa"}, "The learning algorithm.");

  options.Section("When to stop", Scope::kLimit);
  options.Add("steps", stop.steps, {0, kMaxSteps},
              "Agent steps, summed over games and resumes. The round that reaches it is finished.");
  options.Add("minutes", stop.minutes, {0, kInfinity},
              "Minutes, summed over resumes. Given without steps, it lifts the preset's steps.");
  options.Add("stop_at_score", stop.stop_at_score, {-kInfinity, kInfinity},
              "The mean score of the last 10 training games.");

  dqn.Describe(options);
  sarsa.Describe(options);

  options.Section("Your own code");
  options.Add("custom_loss", custom_loss, "Records the name of a loss that was given from Python.");
  options.Add("custom_exploration", custom_exploration,
              "Records the name of an exploration rule that was given from Python.");
  options.Add("env_signature", env_signature, "Records the environment's arguments and wrappers.");

  options.Section("Evaluation");
  options.AddChoice("eval_protocol", dqn.policy.eval_protocol, ProtocolNames(),
                    "The protocol of periodic evaluations, and the policy's default.");
  options.Section("Evaluation", Scope::kUpkeep);
  options.Add("eval_every_steps", upkeep.eval_every_steps, {0, kMaxSteps},
              "Steps between evaluations; 0 for none.");
  options.Add("eval_episodes", upkeep.eval_episodes, {1, 1e6}, "Games in each evaluation.");

  options.Section("Files", Scope::kUpkeep);
  options.Add("log_every_steps", upkeep.log_every_steps, {1, kMaxSteps},
              "Steps between rows of metrics.csv.");
  options.Add("checkpoint_every_seconds", upkeep.checkpoint_every_seconds, {0, kInfinity},
              "0 saves every minute, or less often if saving would take over 1% of the time.");

  device.Describe(options);
  options.Add("memory_limit_mb", memory_limit_mb, {0, 1e9},
              "Memory to stay within; 0 for what the machine and the cgroup allow.");
}

Settings WithDefaults(Settings settings) {
  Config config;
  const Options options = OptionsOf(config);
  MigrateHeadStart(options.Values(), settings);
  settings["env"] = MigrateEnvId(settings["env"]);
  // Only an environment that comes from the user's code can have arguments.
  if (settings["env"].contains(':')) settings.emplace("env_signature", Config::kUnknownSignature);
  options.Apply(settings);
  return options.Values();
}

std::string IdentityOf(Config config) {
  config.dqn.policy.env.env = config.game;  // A ROM may move.
  const Options options = OptionsOf(config);
  std::string toml;
  for (const Option& option : options.all()) {
    if (option.scope == Scope::kLearning) {
      toml += fmt::format("{} = {}\n", option.name, option.toml());
    }
  }
  return toml;
}

void RequireSameIdentity(const Settings& saved, Config config) {
  Settings expected = WithDefaults(saved);
  if (expected["env"].starts_with('/')) {  // A ROM may move.
    expected["env"] = std::filesystem::path(expected["env"]).stem().string();
  }
  if (expected["env_signature"] == Config::kUnknownSignature) {
    expected["env_signature"] = config.env_signature;
  }
  config.dqn.policy.env.env = config.game;
  const Options options = OptionsOf(config);
  Names changes;
  for (const Option& option : options.all()) {
    if (option.scope != Scope::kLearning || expected[option.name] == option.text()) continue;
    changes.push_back(fmt::format("{} from {} to {}", option.name, Quoted(expected[option.name]),
                                  Quoted(option.text())));
  }
  if (changes.empty()) return;
  throw InputError(
      "a run that has started cannot change {}. Keep its settings to continue it, or "
      "give another --out for a new run",
      fmt::join(changes, ", "));
}

}  // namespace dqn
