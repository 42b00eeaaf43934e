#pragma once

#include <optional>
#include <vector>

#include "dqn/agent/agent.h"
#include "dqn/agent/dqn_options.h"
#include "dqn/agent/traces.h"

namespace dqn {

struct SarsaOptions {
  FeatureSet features = FeatureSet::kBasic;
  double lambda = 0.9;

  void Describe(Options& options);
};

// Linear Sarsa(lambda) on screen features, as in Bellemare et al. (2013). The warm-up is random
// play that only finds the background.
class SarsaAgent final : public Agent {
 public:
  // Of `shared` it uses the environment, the training games, exploration, gamma, learning_rate,
  // warmup_steps and divergence_factor. Throws an InputError if any other was changed.
  SarsaAgent(const SarsaOptions& options, const DqnOptions& shared, uint64_t seed,
             Environments envs, ThreadPool& pool);

  void InitFrom(const Policy& policy) override;
  void Round() override;
  void AbandonRound() override { actor_.AbandonGames(actor_.steps()); }
  const Actor& actor() const override { return actor_; }
  AgentStatus status() const override;
  std::vector<GameResult> TakeGames() override { return actor_.TakeGames(); }
  Policy policy() const override;
  Metrics Measure() override;
  void ClearMetrics() override { stats_.Clear(); }
  void State(Archive& archive) override;

 private:
  // One environment's episode.
  struct Episode {
    ActiveFeatures features;     // Of the state that it is in.
    std::vector<Traces> traces;  // By action.
  };

  bool warming_up() const { return policy_.input.background.empty(); }
  double Epsilon() const;
  void WarmUp();
  void StartEpisode(int env);
  void Learn(int env);
  ActiveFeatures FeaturesOf(std::span<const uint8_t> frame) const;
  float Value(const ActiveFeatures& features, int action) const;
  int Choose(const ActiveFeatures& features, int env, bool starting) const;

  SarsaOptions options_;
  DqnOptions shared_;
  uint64_t seed_;
  Policy policy_;  // Holds the weights and the background.
  Actor actor_;
  LearningStats stats_;
  std::optional<Replay> warmup_frames_;
  std::vector<Episode> episodes_;
  std::vector<int> actions_;  // Chosen, and not yet taken.
  std::vector<Experience> experience_;
  int64_t updates_ = 0;
  int64_t most_active_ = 1;  // Features at once, so far.
  float reward_unit_ = 0;    // The size of the first reward that was not 0.
};

}  // namespace dqn
