#pragma once

#include <optional>
#include <vector>

#include "dqn/agent/agent.h"
#include "dqn/agent/dqn_options.h"
#include "dqn/agent/reward_scaler.h"
#include "dqn/agent/reward_search.h"
#include "dqn/agent/weight_average.h"
#include "dqn/base/period.h"

namespace dqn {

// Deep Q-learning with experience replay.
class DqnAgent final : public Agent {
 public:
  // `pool` must outlive the agent.
  DqnAgent(const DqnOptions& options, uint64_t seed, Environments envs, const DeviceOptions& device,
           ThreadPool& pool);

  void SetCustomRules(const CustomRules& rules);

  // The states whose largest Q-values the metrics average, back to back.
  void SetHeldOutStates(std::vector<uint8_t> states) { held_out_ = std::move(states); }

  // The warm-up is then played with the policy's weights.
  void InitFrom(const Policy& policy) override;

  void Round() override;
  void AbandonRound() override { actor_.AbandonGames(round_start_step_); }
  const Actor& actor() const override { return actor_; }
  AgentStatus status() const override;
  std::vector<GameResult> TakeGames() override { return actor_.TakeGames(); }
  Policy policy() const override;
  Metrics Measure() override;
  void ClearMetrics() override { stats_.Clear(); }
  void CheckHealth() override;
  void State(Archive& archive) override;

 private:
  int round_steps_per_env() const { return static_cast<int>(experience_.size()) / actor_.envs(); }
  void Execute(const std::vector<int>& actions, int step_of_round);
  std::vector<int> ChooseActions();
  std::vector<int> AskCustomRule();
  bool ActsAtRandom() const;
  double Epsilon() const;
  Random ExplorationDraws(int env) const;
  int64_t PrepareUpdates(StepRange steps);
  Horizon HorizonAt(int64_t steps_after_warmup) const;
  void ComputeGradient(int64_t steps_after_warmup);
  void ApplyGradient(int64_t steps_after_warmup);
  void NoteResults();
  void Remember();
  void UpdateRewardUnit();
  void AverageWeights(StepRange steps);
  std::vector<float> ComputeQValues(const Stacks& states);  // In the environment's units.
  double HeldOutValue();

  DqnOptions options_;
  uint64_t seed_;
  ThreadPool& pool_;
  EnvSpec spec_;
  Network network_;
  Replay replay_;
  std::optional<PrioritizedSampler> priorities_;
  Actor actor_;
  Learner learner_;
  WeightAverage average_;
  RewardSearch search_;
  RewardScaler scaler_;
  LearningStats stats_;
  uint8_t pretrained_ = 0;
  int64_t pretraining_steps_ = 0;
  std::function<std::vector<int>(const ExplorationInput&)> custom_exploration_;
  std::vector<uint8_t> held_out_;

  int64_t round_start_step_ = 0;
  std::vector<Experience> experience_;  // This round's: [step][environment].
  std::vector<Slot> slots_;
  Batch batch_;
};

}  // namespace dqn
