#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "dqn/agent/protocol.h"
#include "dqn/base/thread_pool.h"
#include "dqn/env/environment.h"
#include "dqn/policy/policy.h"

namespace dqn {

struct EvaluationJob {
  const Policy* policy = nullptr;  // Null plays at random.
  Protocol protocol;
  EnvOptions env;
  uint64_t seed = 0;
  std::string simd = "auto";
  std::function<bool()> should_stop;          // Optional. Called from several threads.
  std::optional<bool> noisy_evaluation = {};  // Overrides the policy's setting.
};

// `env`, with the protocol's starts and frame cap.
EnvOptions UnderProtocol(EnvOptions env, const Protocol& protocol);

struct Evaluation {
  EnvSpec env;
  std::vector<double> scores;  // Whole games, unclipped.
  int truncated_games = 0;     // Those that reached the frame cap.
  double mean = 0;
  double deviation = 0;                    // The sample standard deviation; NaN for one game.
  std::optional<double> human_normalized;  // Only in the default mode and difficulty.
};

// Game i follows from the seed and i alone, and every game is played to its end. So the result is
// the same on any number of threads, and short games are not favoured. Nothing if it was stopped.
std::optional<Evaluation> Evaluate(const EvaluationJob& job, const EnvFactory& make_env,
                                   ThreadPool& pool);

}  // namespace dqn
