// How a run talks to the program that started it.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "dqn/agent/agent.h"
#include "dqn/agent/custom_rules.h"

namespace dqn {

struct Progress {
  AgentStatus agent;
  int64_t games = 0;
  std::optional<double> score;  // The mean of the last 10 training games.
  double seconds = 0;           // Over all invocations.
  double steps_per_second = 0;  // In this invocation; after the warm-up, once that is over.
  double saving_seconds = 0;    // Of this invocation, spent on timed checkpoints.
  double seconds_left = 0;      // At most: reaching a score may end the run sooner.
};

struct RunHooks {
  std::function<bool()> should_stop = [] { return false; };  // Called from several threads.
  std::function<void(const Progress&)> on_progress = [](const Progress&) {};  // After each round.
  std::function<void(const std::string&)> on_message = [](const std::string&) {};
  // Each row of the metrics, with the latest periodic evaluation as `eval_score`.
  std::function<void(const Metrics&)> on_metrics = [](const Metrics&) {};
  CustomRules rules = {};
};

}  // namespace dqn
