#pragma once

#include <vector>

#include "dqn/agent/agent.h"
#include "dqn/base/archive.h"
#include "dqn/model/objective.h"

namespace dqn {

// Running totals for the metrics, and the watch for a run that has gone wrong.
class LearningStats {
 public:
  // Q counts as diverged at `divergence_factor` times the largest possible return. 0 is never.
  LearningStats(Names actions, double gamma, double divergence_factor);

  void AddStep(const Experience& step);

  // `reward_unit` converts the update's values to the environment's units. Throws a
  // DivergenceError on a NaN or a diverged Q.
  void AddUpdate(const UpdateResult& update, double reward_unit = 1);

  void AppendTo(Metrics& metrics) const;
  void Clear();

  void State(Archive& archive);

 private:
  enum Sum { kUpdates, kSamples, kLoss, kError, kQ, kSquaredQ, kGradientNorm, kSums };

  Names actions_;
  double q_limit_per_reward_;
  float largest_reward_ = 0;
  std::vector<double> sums_;
  std::vector<double> action_counts_;
};

}  // namespace dqn
