// The reward unit and the support, on environments whose values are known.
#include "dqn/agent/dqn_agent.h"
#include "dqn/policy/q_function.h"
#include "support.h"

namespace dqn {
namespace {

// One state and one action. It never terminates, so its value is the reward over 1 - gamma.
class ConstantRewardEnv final : public Environment {
 public:
  explicit ConstantRewardEnv(const float& reward) : reward_(reward) {}

  const EnvSpec& spec() const override { return spec_; }
  void Reset(uint64_t /*seed*/, std::span<uint8_t> frame) override {
    step_count_ = 0;
    std::ranges::fill(frame, 0);
  }
  Outcome Step(int /*action*/, std::span<uint8_t> frame) override {
    std::ranges::fill(frame, 0);
    return {.reward = reward_, .truncated = ++step_count_ == 20};
  }

 private:
  EnvSpec spec_{"constant", {1, 1}, {"A"}};
  const float& reward_;
  int step_count_ = 0;
};

std::vector<Settings> ListLosses() {
  return {{{"loss", "huber"}},
          {{"loss", "categorical"}, {"categorical_min", "auto"}, {"categorical_max", "auto"}}};
}

struct Trainer {
  Trainer(float initial_reward, const Settings& changes)
      : reward(initial_reward),
        agent(OptionsFrom({{"conv_filters", "none"},
                           {"hidden", "none"},
                           {"stack_frames", "1"},
                           {"clip_rewards", "false"},
                           {"reward_unit", "auto"},
                           {"gamma", "0.5"},
                           {"warmup_steps", "50"},
                           {"replay_capacity", "100"},
                           {"batch_size", "2"},
                           {"learn_every_steps", "1"},
                           {"target_sync_steps", "20"},
                           {"learning_rate", "0.05"}},
                          changes),
              1,
              MakeEnvironments(
                  [&](const EnvOptions&) { return std::make_unique<ConstantRewardEnv>(reward); },
                  {}, 1, pool),
              {}, pool) {}

  // Returns the policy's Q-value.
  float Train(int steps) {
    for (int i = 0; i < steps; ++i) agent.Round();
    return QFunction(agent.policy()).QValues(std::vector<uint8_t>(1))[0];
  }

  float reward;
  ThreadPool pool{1};
  DqnAgent agent;
};

TEST(RewardScaler, LearnsQValuesInTheEnvironmentsUnitsAtAnyScale) {
  for (const Settings& loss : ListLosses()) {
    for (const float reward : {1e-4f, -1.0f, 37.0f, 1e9f}) {
      EXPECT_NEAR(Trainer(reward, loss).Train(1000) / reward, 2, 0.1) << loss.at("loss") << reward;
    }
  }
}

TEST(RewardScaler, FollowsRewardsThatStartLateOrGrow) {
  for (const Settings& loss : ListLosses()) {
    Trainer trainer(0, loss);
    trainer.Train(100);
    trainer.reward = 1e-3f;
    EXPECT_NEAR(trainer.Train(1000), 2e-3, 1e-4) << loss.at("loss");
    trainer.reward = 1e3f;
    EXPECT_NEAR(trainer.Train(6000), 2e3, 100) << loss.at("loss");
  }
}

TEST(RewardScaler, APretrainedPolicyKeepsItsQValues) {
  for (Settings loss : ListLosses()) {
    Trainer source(37, loss);
    const float expected = source.Train(300);
    loss["learning_rate"] = "0";
    Trainer copy(37, loss);
    copy.agent.InitFrom(source.agent.policy());
    EXPECT_NEAR(copy.Train(100), expected, 1e-3) << loss.at("loss");
  }
}

TEST(RewardScaler, RefusesAGivenSupportThatCannotHoldTheReturns) {
  const Settings support = {{"loss", "categorical"}, {"categorical_max", "10"}};
  EXPECT_NEAR(Trainer(4, support).Train(1000), 8, 0.4);
  EXPECT_THAT(
      [&] { Trainer(6, support).Train(100); },
      testing::ThrowsMessage<DivergenceError>(testing::HasSubstr("from -10 to 10, cannot hold")));
}

}  // namespace
}  // namespace dqn
