#include "dqn/run/make_agent.h"

#include "dqn/agent/device_check.h"
#include "dqn/agent/dqn_agent.h"
#include "dqn/agent/random_play.h"
#include "dqn/base/error.h"

namespace dqn {
namespace {

void CheckChoices(const Config& config, const CustomRules& rules) {
  const auto require = [](const char* option, const std::string& name, bool given) {
    if (name.empty() != given) return;
    throw InputError("{} is {}, but {}; dqn.train sets it when it is given the function", option,
                     Quoted(name), given ? "one was given" : "none was given");
  };
  require("custom_loss", config.custom_loss, rules.loss != nullptr);
  require("custom_exploration", config.custom_exploration, rules.explore != nullptr);
  if (config.agent == AgentKind::kSarsa) {
    if (rules.loss || rules.explore) throw InputError("agent sarsa takes no custom rules");
    if (config.device.device == "cuda") throw InputError("agent sarsa runs only on the CPU");
  } else if (ValuesOf(config.sarsa) != ValuesOf(SarsaOptions())) {
    throw InputError("sarsa_features and sarsa_lambda need --preset sarsa");
  }
}

}  // namespace

NewAgent MakeAgent(const Config& config, const EnvFactory& make_env, const CustomRules& rules,
                   ThreadPool& pool) {
  CheckChoices(config, rules);
  const DqnOptions& options = config.dqn;

  // A few environments tell how much the rest will need.
  Environments envs = MakeEnvironments(make_env, options.policy.env, 1, pool);
  const EnvSpec spec = envs[0]->spec();
  RandomPlay sample(*envs[0], GetStackShape(config, spec));
  MemoryProfile profile = MeasureMemoryProfile(config, spec, sample);
  MeasureInstances(config, make_env, pool, envs, profile);
  std::string note = MemoryGuard(config.memory_limit_mb).Admit(EstimateMemory(config, profile));
  envs = MakeEnvironments(make_env, options.policy.env, options.actor.envs, pool, std::move(envs));

  if (config.agent == AgentKind::kSarsa) {
    return {std::make_unique<SarsaAgent>(config.sarsa, options, config.seed, std::move(envs), pool),
            note};
  }
  if (config.device.device == "cuda") {
    CheckAgainstCpu(options.learner, options.NetworkFor(spec), config.device, pool);
  }
  auto agent =
      std::make_unique<DqnAgent>(options, config.seed, std::move(envs), config.device, pool);
  agent->SetCustomRules(rules);
  agent->SetHeldOutStates(std::move(sample.states));
  return {std::move(agent), std::move(note)};
}

}  // namespace dqn
