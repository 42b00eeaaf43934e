#include "dqn/run/derived_defaults.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace dqn {
namespace {

Settings ChooseLoss(const Readout& readout, const LearnerOptions& defaults) {
  if (readout.kind == Readout::Kind::kMean) {
    if (readout.atoms > 1) {
      return {{"loss", "quantile"}, {"quantiles", fmt::to_string(readout.atoms)}};
    }
    return defaults.readout().atoms == 1 ? Settings() : Settings{{"loss", "huber"}};
  }
  const bool categorical = std::holds_alternative<CategoricalLoss>(defaults.loss.Get());
  const std::string loss = categorical ? CategoricalLoss::kName : HlGaussLoss::kName;
  Settings settings = {{"loss", loss},
                       {loss + (categorical ? "_atoms" : "_bins"), fmt::to_string(readout.atoms)}};
  // An automatic support starts as the policy's, and can still grow.
  const bool automatic = ValuesOf(defaults).at(loss + "_max") == "auto";
  if (!automatic || readout.min != -readout.max) {
    settings[loss + "_min"] = fmt::to_string(readout.min);
    settings[loss + "_max"] = fmt::to_string(readout.max);
  }
  return settings;
}

void SkipSchedules(int64_t steps_after_warmup, DqnOptions& options) {
  // A decay that has ended keeps its length, for a user who raises its first value.
  const auto skip = [&](int64_t& decay_steps) {
    if (decay_steps > steps_after_warmup) decay_steps -= steps_after_warmup;
  };
  options.replay.gamma.Skip(steps_after_warmup);
  options.replay.n_step.Skip(steps_after_warmup);
  options.learner.target.chosen().Skip(steps_after_warmup);
  options.exploration.epsilon_start = options.exploration.At(steps_after_warmup);
  skip(options.exploration.epsilon_decay_steps);
  options.learner.learning_rate = options.learner.ComputeLearningRate(steps_after_warmup);
  skip(options.learner.learning_rate_decay_steps);
}

}  // namespace

Settings DeriveFromUnclippedRewards(bool has_custom_loss) {
  Settings settings = {{"reward_unit", "auto"}};
  if (has_custom_loss) return settings;  // It knows the support only by these options.
  for (const char* name : {"categorical_min", "categorical_max", "hl_gauss_min", "hl_gauss_max"}) {
    settings[name] = "auto";
  }
  return settings;
}

Settings DeriveFromPolicy(const Policy& policy, Config defaults) {
  Settings settings = ValuesOf(policy.settings.env);
  // These describe the task, which may be a new one, and not how the network sees it.
  for (const char* name : {"env", "sticky_actions", "mode", "difficulty", "noop_max_frames",
                           "max_game_frames", "env_processes"}) {
    settings.erase(name);
  }
  if (policy.linear() != (defaults.agent == AgentKind::kSarsa)) return {};  // The agent refuses it.
  if (policy.linear()) {
    settings["sarsa_features"] = ValuesOf(policy.settings).at("linear_features");
    return settings;
  }
  settings.merge(ValuesOf(policy.settings.network));
  settings.merge(ChooseLoss(policy.settings.network.readout, defaults.dqn.learner));
  const int64_t steps = policy.pretraining_steps + policy.steps;
  SkipSchedules(std::max<int64_t>(steps - defaults.dqn.warmup_steps, 0), defaults.dqn);
  settings.merge(ValuesOf(defaults.dqn));
  return settings;
}

}  // namespace dqn
