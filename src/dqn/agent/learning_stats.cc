#include "dqn/agent/learning_stats.h"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "dqn/base/error.h"

namespace dqn {

LearningStats::LearningStats(Names actions, double gamma, double divergence_factor)
    : actions_(std::move(actions)),
      q_limit_per_reward_(divergence_factor == 0 ? kInfinity
                                                 : divergence_factor / std::max(1 - gamma, 1e-6)),
      sums_(kSums),
      action_counts_(actions_.size()) {}

void LearningStats::AddStep(const Experience& step) {
  ++action_counts_[step.action];
  largest_reward_ = std::max(largest_reward_, std::abs(step.reward));
}

void LearningStats::AddUpdate(const UpdateResult& update, double reward_unit) {
  const double q_limit = q_limit_per_reward_ * std::max<double>(largest_reward_, reward_unit);
  for (const SampleResult& sample : update.samples) {
    if (!std::isfinite(sample.loss) || !std::isfinite(update.gradient_norm)) {
      throw DivergenceError(
          "training diverged: the loss or its gradient is NaN or infinite. "
          "Try a lower learning_rate");
    }
    const double q = sample.q * reward_unit;
    if (std::abs(q) > q_limit) {
      throw DivergenceError(
          "training diverged: a Q-value reached {:.3g}, and divergence_factor puts the limit "
          "at {:.3g}. Try a lower learning_rate",
          q, q_limit);
    }
    ++sums_[kSamples];
    sums_[kLoss] += sample.loss;
    sums_[kError] += std::abs(sample.target - sample.q) * reward_unit;
    sums_[kQ] += q;
    sums_[kSquaredQ] += q * q;
  }
  ++sums_[kUpdates];
  sums_[kGradientNorm] += update.gradient_norm;
}

void LearningStats::AppendTo(Metrics& metrics) const {
  const auto mean = [&](Sum sum) { return sums_[sum] / sums_[kSamples]; };
  metrics.insert(metrics.end(),
                 {{"loss", mean(kLoss)},
                  {"td_error", mean(kError)},
                  {"q_mean", mean(kQ)},
                  {"q_std", std::sqrt(std::abs(mean(kSquaredQ) - mean(kQ) * mean(kQ)))},
                  {"grad_norm", sums_[kGradientNorm] / sums_[kUpdates]}});
  for (size_t a = 0; a < actions_.size(); ++a) {
    std::string column = "action_" + actions_[a];
    std::ranges::transform(column, column.begin(), [](unsigned char c) { return std::tolower(c); });
    metrics.emplace_back(column, action_counts_[a]);
  }
}

void LearningStats::Clear() {
  std::ranges::fill(sums_, 0);
  std::ranges::fill(action_counts_, 0);
}

void LearningStats::State(Archive& archive) {
  archive("largest_reward", largest_reward_);
  archive.Fixed("sums", std::span(sums_));
  archive.Fixed("action_counts", std::span(action_counts_));
}

}  // namespace dqn
