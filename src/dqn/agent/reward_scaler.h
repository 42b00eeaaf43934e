// Chooses the reward unit: the loss sees rewards divided by it, and Q-values are multiplied back.
// Learning rates, initial weights and supports suit rewards of about 1, whatever the environment's.
#pragma once

#include <cstdint>
#include <vector>

#include "dqn/agent/dqn_options.h"

namespace dqn {

class RewardScaler {
 public:
  RewardScaler(const DqnOptions& options, bool has_custom_loss);

  double unit() const { return unit_ == 0 ? 1 : unit_; }
  bool has_unit() const { return unit_ != 0; }  // An automatic one needs a nonzero reward first.

  // Makes an automatic support that of a pretrained policy.
  void SetSupport(const Readout& support);

  void AddStep(int env, const Experience& step);
  void EndEpisode(int env);

  // Measures the unit, or raises it if the rewards have outgrown it. Throws a DivergenceError if
  // the returns have left a support that the user fixed.
  void UpdateUnit(const Replay& replay);

  void State(Archive& archive);

 private:
  enum class Mode { kConstant, kMedianReward, kFitSupport, kCheckSupport };

  static Mode ChooseMode(const DqnOptions& options, bool has_custom_loss);
  bool TracksReturns() const { return mode_ == Mode::kFitSupport || mode_ == Mode::kCheckSupport; }
  void FitMedianReward(const Replay& replay);
  void FitSupport();
  void CheckSupport() const;

  Mode mode_;
  Readout support_;  // In reward units.
  double gamma_;
  double horizon_steps_;
  double unit_;            // 0 until it is measured.
  double max_reward_ = 0;  // Absolute.

  std::vector<std::vector<float>> episode_rewards_;  // By environment.
  double min_return_ = 0;
  double max_return_ = 0;
  double nonterminal_reward_sum_ = 0;
  int64_t step_count_ = 0;
};

}  // namespace dqn
