#include "dqn/agent/evaluation.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <numeric>

#include "dqn/agent/rollout.h"

namespace dqn {
namespace {

struct PlayedGame {
  double score = 0;
  bool truncated = false;
};

std::optional<PlayedGame> PlayGame(const EvaluationJob& job, int index, Environment& env,
                                   std::optional<QFunction>& network) {
  Rollout rollout(env, network ? &*network : nullptr, job.protocol.epsilon, job.seed, index);
  while (!(job.should_stop && job.should_stop())) {
    rollout.Step();
    if (rollout.outcome().game_over()) {
      return PlayedGame{rollout.score(), !rollout.outcome().terminated};
    }
  }
  return std::nullopt;
}

}  // namespace

EnvOptions UnderProtocol(EnvOptions env, const Protocol& protocol) {
  OptionsOf(env).Apply(protocol.env_settings);
  return env;
}

std::optional<Evaluation> Evaluate(const EvaluationJob& job, const EnvFactory& make_env,
                                   ThreadPool& pool) {
  const int count = job.protocol.episodes;
  std::vector<std::optional<PlayedGame>> games(count);
  std::atomic<int> next_game = 0;
  Evaluation result;
  std::unique_ptr<Environment> first_env = make_env(job.env);
  result.env = first_env->spec();
  std::optional<QFunction> shared;
  if (job.policy != nullptr) {
    job.policy->RequireFit(result.env);
    shared.emplace(*job.policy, job.simd,
                   job.noisy_evaluation.value_or(job.policy->settings.network.noisy_evaluation));
  }
  pool.For(result.env.thread_safe ? std::min(count, pool.threads()) : 1, [&](int worker) {
    const std::unique_ptr<Environment> env = worker == 0 ? std::move(first_env) : make_env(job.env);
    std::optional<QFunction> network = shared;
    for (int i = next_game++; i < count; i = next_game++) {
      games[i] = PlayGame(job, i, *env, network);
      if (!games[i]) return;
    }
  });

  for (const std::optional<PlayedGame>& game : games) {
    if (!game) return std::nullopt;
    result.scores.push_back(game->score);
    result.truncated_games += game->truncated ? 1 : 0;
  }
  result.mean = std::accumulate(result.scores.begin(), result.scores.end(), 0.0) / count;
  double squares = 0;
  for (const double score : result.scores) squares += (score - result.mean) * (score - result.mean);
  result.deviation = std::sqrt(squares / (count - 1));
  if (result.env.default_variant) {
    result.human_normalized = job.protocol.HumanNormalized(result.env.name, result.mean);
  }
  return result;
}

}  // namespace dqn
