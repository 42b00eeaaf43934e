#include "dqn/agent/reward_scaler.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "dqn/base/error.h"

namespace dqn {

RewardScaler::Mode RewardScaler::ChooseMode(const DqnOptions& options, bool has_custom_loss) {
  if (options.learner.HasAutomaticSupport()) return Mode::kFitSupport;
  if (!std::isnan(options.reward_unit)) return Mode::kConstant;
  // A support that the user gives, and a custom loss's constants, are in the environment's units.
  if (options.learner.readout().kind == Readout::Kind::kSoftmax) return Mode::kCheckSupport;
  return has_custom_loss ? Mode::kConstant : Mode::kMedianReward;
}

RewardScaler::RewardScaler(const DqnOptions& options, bool has_custom_loss)
    : mode_(ChooseMode(options, has_custom_loss)),
      support_(options.learner.readout()),
      gamma_(options.replay.gamma.GetMax()),
      horizon_steps_(1 / (1 - gamma_)),
      unit_(std::isnan(options.reward_unit) ? 0 : options.reward_unit),
      episode_rewards_(TracksReturns() ? options.actor.envs : 0) {}

void RewardScaler::SetSupport(const Readout& support) {
  if (mode_ == Mode::kFitSupport) unit_ = double{support.max} / support_.max;
}

void RewardScaler::AddStep(int env, const Experience& step) {
  max_reward_ = std::max<double>(max_reward_, std::abs(step.reward));
  if (!TracksReturns()) return;
  ++step_count_;
  if (step.end != EpisodeEnd::kTerminal) nonterminal_reward_sum_ += step.reward;
  std::vector<float>& rewards = episode_rewards_[env];
  rewards.push_back(step.reward);
  // Rewards that are ten horizons ahead no longer count, so a long episode need not be waited for.
  if (step.end != EpisodeEnd::kNone || static_cast<double>(rewards.size()) > 10 * horizon_steps_) {
    EndEpisode(env);
  }
}

void RewardScaler::EndEpisode(int env) {
  if (!TracksReturns()) return;
  double discounted_return = 0;
  for (const float reward : std::views::reverse(episode_rewards_[env])) {
    discounted_return = reward + gamma_ * discounted_return;
    min_return_ = std::min(min_return_, discounted_return);
    max_return_ = std::max(max_return_, discounted_return);
  }
  episode_rewards_[env].clear();
}

void RewardScaler::UpdateUnit(const Replay& replay) {
  if (max_reward_ == 0) return;
  if (mode_ == Mode::kMedianReward) FitMedianReward(replay);
  if (mode_ == Mode::kFitSupport) FitSupport();
  if (mode_ == Mode::kCheckSupport) CheckSupport();
}

// The median size of the nonzero rewards, unless the largest reward would then be too many units:
// a tiny penalty on every step must not set the scale of a goal's reward.
void RewardScaler::FitMedianReward(const Replay& replay) {
  constexpr double kMaxRewardUnits = 100;
  constexpr double kTolerance = 4;  // Keeps later changes rare.
  const double min_unit = max_reward_ / kMaxRewardUnits;
  if (has_unit()) {
    if (min_unit > kTolerance * unit_) unit_ = min_unit;
    return;
  }
  std::vector<float> sizes;
  for (int lane = 0; lane < replay.lanes(); ++lane) {
    for (Slot slot{lane, replay.begin(lane)}; slot.index < replay.end(lane); ++slot.index) {
      if (const float size = std::abs(replay.GetReward(slot)); size > 0) sizes.push_back(size);
    }
  }
  const auto median = sizes.begin() + std::ssize(sizes) / 2;
  std::ranges::nth_element(sizes, median);
  unit_ = sizes.empty() ? max_reward_ : std::max<double>(*median, min_unit);
}

// The support must hold the returns so far, and also the value of going on forever at the mean
// reward, which bootstrapping at a time limit converges to.
void RewardScaler::FitSupport() {
  constexpr double kHeadroom = 1.5;
  const double mean_reward = nonterminal_reward_sum_ / static_cast<double>(step_count_);
  const double endless_return = gamma_ < 1 ? std::abs(mean_reward) * horizon_steps_ : 0;
  const double radius = std::max({max_reward_, -min_return_, max_return_, endless_return});
  if (radius > unit_ * support_.max) unit_ = kHeadroom * radius / support_.max;
  if (support_.min == 0) CheckSupport();
}

void RewardScaler::CheckSupport() const {
  const double min = support_.min * unit();
  const double max = support_.max * unit();
  const double tolerance = support_.spacing() * unit();
  const bool too_low = min_return_ < std::min(min, 0.0) - tolerance;
  if (!too_low && max_return_ <= std::max(max, 0.0) + tolerance) return;
  throw DivergenceError(
      "the loss's support, from {:.3g} to {:.3g}, cannot hold a discounted return of {:.3g}. Start "
      "a run with a wider categorical_min and categorical_max (or hl_gauss_min and hl_gauss_max), "
      "or set both to auto",
      min, max, too_low ? min_return_ : max_return_);
}

void RewardScaler::State(Archive& archive) {
  if (mode_ == Mode::kConstant) return;
  archive("unit", unit_);
  Archive::Require(unit_ >= 0 && std::isfinite(unit_), "unit");
  archive("max_reward", max_reward_);
  archive("min_return", min_return_);
  archive("max_return", max_return_);
  archive("nonterminal_reward_sum", nonterminal_reward_sum_);
  archive("step_count", step_count_);
  Archive::Require(step_count_ >= 0 && step_count_ <= 2 * static_cast<int64_t>(kMaxSteps),
                   "step_count");
  for (std::vector<float>& rewards : episode_rewards_) archive("episode_rewards", rewards);
}

}  // namespace dqn
