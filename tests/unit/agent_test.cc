#include <map>

#include "dqn/agent/dqn_agent.h"
#include "dqn/agent/evaluation.h"
#include "dqn/policy/q_function.h"
#include "support.h"

namespace dqn {
namespace {

// One grey picture, a reward of 3 for every step, and the same ending to every fifth.
class Treadmill final : public Environment {
 public:
  static constexpr uint8_t kGrey = 200;

  explicit Treadmill(Outcome ending) : ending_(ending) {}

  const EnvSpec& spec() const override { return spec_; }
  void Reset(uint64_t /*seed*/, std::span<uint8_t> frame) override {
    steps_ = 0;
    std::ranges::fill(frame, kGrey);
  }
  Outcome Step(int /*action*/, std::span<uint8_t> frame) override {
    std::ranges::fill(frame, kGrey);
    Outcome outcome = ++steps_ % 5 == 0 ? ending_ : Outcome();
    outcome.reward = 3;
    return outcome;
  }

 private:
  EnvSpec spec_{"treadmill", {8, 8}, {"WALK"}, 1, ""};
  Outcome ending_;
  int steps_ = 0;
};

class Trained {
 public:
  Trained(const Settings& changes, const EnvFactory& make, int64_t steps, int threads = 1)
      : pool_(threads),
        options_(OptionsFrom(TinySettings(), changes)),
        agent_(options_, 1, MakeEnvironments(make, {}, options_.actor.envs, pool_), {}, pool_) {
    while (agent_.status().steps < steps) agent_.Round();
  }

  DqnAgent* operator->() { return &agent_; }

 private:
  ThreadPool pool_;
  DqnOptions options_;
  DqnAgent agent_;
};

double TreadmillValue(Outcome ending, Settings changes) {
  changes.insert({{"gamma", "0.5"},
                  {"n_step", "1"},
                  {"stack_frames", "1"},
                  {"loss", "squared"},
                  {"learning_rate", "2e-3"},
                  {"batch_size", "64"}});
  Trained agent(
      changes, [&](const EnvOptions&) { return std::make_unique<Treadmill>(ending); }, 4000);
  return QFunction(agent->policy()).QValues(std::vector(64, Treadmill::kGrey))[0];
}

// If one step in five is terminal, Q = r + 0.8 gamma Q. If none is, Q = r + gamma Q.
TEST(DqnAgent, BootstrapsThroughATimeLimitButNotATerminal) {
  EXPECT_NEAR(TreadmillValue({.truncated = true}, {}), 2, 0.02);
  EXPECT_NEAR(TreadmillValue({.truncated = true}, {{"n_step", "3"}}), 2, 0.02);
  EXPECT_NEAR(TreadmillValue({.truncated = true}, {{"target_sync_steps", "0"}}), 2, 0.02);
  EXPECT_NEAR(TreadmillValue({.terminated = true}, {}), 1 / 0.6, 0.08);
}

TEST(DqnAgent, ClipsRewardsAndEndsAtALostLifeOnlyIfAsked) {
  EXPECT_NEAR(TreadmillValue({.life_lost = true}, {}), 1 / 0.6, 0.08);
  EXPECT_NEAR(
      TreadmillValue({.life_lost = true}, {{"life_loss_terminal", "no"}, {"clip_rewards", "no"}}),
      6, 0.06);
}

// Four squares in a row. Action 1 walks right, and leaving the last square pays 1 and ends the
// game. Action 0 goes back to the start.
class Chain final : public Environment {
 public:
  static constexpr int kSquares = 4;

  static std::vector<uint8_t> Picture(int square) {
    std::vector<uint8_t> frame(64);
    std::fill_n(&frame[16 * square], 16, 255);
    return frame;
  }

  explicit Chain(int time_limit) : time_limit_(time_limit) {}

  const EnvSpec& spec() const override { return spec_; }
  void Reset(uint64_t /*seed*/, std::span<uint8_t> frame) override {
    square_ = steps_ = 0;
    std::ranges::copy(Picture(0), frame.begin());
  }
  Outcome Step(int action, std::span<uint8_t> frame) override {
    square_ = action == 1 ? square_ + 1 : 0;
    std::ranges::copy(Picture(square_ % kSquares), frame.begin());
    const bool won = square_ == kSquares;
    return {.reward = won ? 1.0f : 0, .terminated = won, .truncated = ++steps_ == time_limit_};
  }

 private:
  EnvSpec spec_{"chain", {8, 8}, {"BACK", "ON"}, 1, ""};
  int time_limit_;
  int square_ = 0;
  int steps_ = 0;
};

// The mean n-step return under random play, bootstrapped from the best of `q`. For n = 1 its fixed
// point is Q*.
double ChainBackup(const std::vector<double>& q, int square, int action, int n) {
  square = action == 1 ? square + 1 : 0;
  if (square == Chain::kSquares) return 1;
  if (n == 1) return 0.8 * std::max(q[2 * square], q[2 * square + 1]);
  return 0.8 * (ChainBackup(q, square, 0, n - 1) + ChainBackup(q, square, 1, n - 1)) / 2;
}

void ExpectChainValues(int n_step, int time_limit, Settings changes = {}) {
  std::vector<double> expected(2 * Chain::kSquares);
  for (int i = 0; i < 1000; ++i) expected[i % 8] = ChainBackup(expected, i % 8 / 2, i % 2, n_step);
  if (n_step == 1) {
    ASSERT_NEAR(expected[1], 0.8 * 0.8 * 0.8, 1e-9);
  }
  changes.insert({{"gamma", "0.8"},
                  {"n_step", std::to_string(n_step)},
                  {"stack_frames", "1"},
                  {"conv_filters", "none"},
                  {"hidden", "none"},
                  {"subtract_background", "no"},
                  {"loss", "squared"},
                  {"epsilon_end", "1"},
                  {"replay_capacity", "20000"},
                  {"batch_size", "32"},
                  {"learn_every_steps", "6"},
                  {"learning_rate", "2e-3"},
                  {"learning_rate_decay_steps", "20000"}});
  Trained agent(
      changes, [&](const EnvOptions&) { return std::make_unique<Chain>(time_limit); }, 20'000);
  QFunction network(agent->policy());
  for (int i = 0; i < std::ssize(expected); ++i) {
    EXPECT_NEAR(network.QValues(Chain::Picture(i / 2))[i % 2], expected[i], 0.025)
        << "square " << i / 2;
  }
}

TEST(DqnAgent, OneStepValuesReachTheOptimum) { ExpectChainValues(1, 0); }
TEST(DqnAgent, ATimeLimitLeavesTheOptimumAlone) { ExpectChainValues(1, 6); }
TEST(DqnAgent, NStepValuesReachTheirFixedPoint) { ExpectChainValues(3, 0); }
TEST(DqnAgent, DoubleQWithPrioritiesReachesTheOptimum) {
  ExpectChainValues(1, 6, {{"target", "double"}, {"prioritized", "true"}});
}

TEST(DqnAgent, AScheduleHasItsFirstValuesUntilItsSwitch) {
  const auto hash = [](const Settings& changes, int64_t steps) {
    return Trained(changes, ErraticEnv::Make, steps)->policy().WeightsHash();
  };
  const Settings plain = {{"gamma", "0.7"}, {"n_step", "4"}, {"target", "max"}};
  const Settings both = {
      {"gamma", "0.7,0.99@300"}, {"n_step", "4,1@300"}, {"target", "max,munchausen@300"}};
  EXPECT_EQ(hash(both, 345), hash(plain, 345));  // The warm-up is 50.
  EXPECT_NE(hash(both, 355), hash(plain, 355));
}

TEST(DqnAgent, EarlierPhasesLeaveTheOptimumAlone) {
  ExpectChainValues(1, 0, {{"gamma", "0.5,0.8@3000"}, {"n_step", "5,1@3000"}});
}

TEST(DqnAgent, RefusesWhatCannotBeCombined) {
  const auto make = [](const Settings& changes) { Trained(changes, ErraticEnv::Make, 0); };
  EXPECT_INPUT_ERROR(make({{"shared_bias", "true"}}), "shared_bias needs a plain head");
  EXPECT_INPUT_ERROR(make({{"dueling", "no"}, {"dueling_streams", "yes"}}), "needs dueling");
  EXPECT_INPUT_ERROR(make({{"loss", "hl_gauss"}, {"hl_gauss_min", "10"}}), "must be below");
}

TEST(DqnAgent, ReportsWholeUnclippedGames) {
  const Outcome ending{.terminated = true};
  Trained agent({}, [&](const EnvOptions&) { return std::make_unique<Treadmill>(ending); }, 15);
  const std::vector<GameResult> games = agent->TakeGames();
  ASSERT_EQ(games.size(), 3);
  EXPECT_EQ(games[2].step, 15);
  EXPECT_EQ(games[2].score, 15);
  EXPECT_EQ(games[2].length_steps, 5);
}

TEST(DqnAgent, UpdatesAsOftenAsAskedWithAnyNumberOfEnvs) {
  for (const char* envs : {"1", "3", "8"}) {
    for (const int period : {1, 4, 50}) {
      Trained agent({{"envs", envs}, {"learn_every_steps", std::to_string(period)}},
                    ErraticEnv::Make, 400);
      EXPECT_EQ(agent->status().updates, agent->status().steps / period - 50 / period);
    }
  }
}

TEST(DqnAgent, LearnsTheSameOnAnyNumberOfThreads) {
  const std::string hash = Trained({}, ErraticEnv::Make, 600)->policy().WeightsHash();
  EXPECT_EQ(Trained({}, ErraticEnv::Make, 600, 8)->policy().WeightsHash(), hash);
  EXPECT_NE(Trained({}, ErraticEnv::Make, 603)->policy().WeightsHash(), hash);
}

TEST(DqnAgent, ItsPolicyIsTheAverageOfWeightsThatItLeavesAlone) {
  const auto weights = [](const char* share, int64_t steps) {
    return Trained({{"envs", "2"}, {"average_weights", share}}, ErraticEnv::Make, steps)
        ->policy()
        .parameters;
  };
  EXPECT_EQ(weights("1", 1500), weights("0", 1500));
  // It starts at step 2,000, and the weights at 2,500 have a share of 1,000 in 2,500.
  const Parameters older = weights("0", 2000);
  const Parameters newer = weights("0", 2500);
  const Parameters average = weights("1", 2500);
  ASSERT_NE(older, newer);
  for (size_t i = 0; i < average.size(); ++i) {
    EXPECT_NEAR(average[i], 0.6 * older[i] + 0.4 * newer[i], 1e-6);
  }
}

TEST(WeightAverage, LagsByAShareOfTheRun) {
  WeightAverage average(0.05);
  for (int64_t steps = 1000; steps < 2'000'000; steps += 1000) {
    if (average.LooksBack(steps)) average.Add({static_cast<float>(steps)}, steps);
  }
  EXPECT_NEAR(average.With({2e6}, 2'000'000)[0], 2e6 / 1.05, 2000);
}

TEST(DqnAgent, FindsTheBackground) {
  EXPECT_EQ(Trained({}, ErraticEnv::Make, 100)->policy().input.background,
            std::vector<uint8_t>(64, 7));
}

TEST(DqnAgent, CountsDeadUnits) {
  Trained agent({{"learning_rate", "0"}}, ErraticEnv::Make, 100);
  Policy policy = agent->policy();
  const Network network = policy.network();
  for (const Layer& layer : network.layers) {
    std::fill_n(&policy.parameters[layer.first_bias()], layer.out_channels, 9);
  }
  policy.parameters[network.layers[0].first_bias()] = -100;
  for (size_t i = network.layers[1].first_weight; i < network.layers[1].first_bias(); ++i) {
    policy.parameters[i] = 0;
  }
  agent->InitFrom(policy);
  const Metrics metrics = agent->Measure();
  EXPECT_DOUBLE_EQ(std::map(std::from_range, metrics).at("dead_units"), 1.0 / (5 + 9));
}

TEST(EpsilonSchedule, MovesLinearlyAndThenStays) {
  const EpsilonSchedule schedule{1, 0.1, 1000};
  EXPECT_EQ(schedule.At(-5), 1);
  EXPECT_DOUBLE_EQ(schedule.At(500), 0.55);
  EXPECT_EQ(schedule.At(5000), 0.1);
}

TEST(Evaluate, PlaysTheSameGamesOnAnyNumberOfThreads) {
  const Policy policy = Trained({}, ErraticEnv::Make, 100)->policy();
  const EvaluationJob job{&policy, FindProtocol("nature2015"), EnvOptions(), 3, "auto", nullptr};
  ThreadPool one(1);
  ThreadPool many(5);
  const std::vector<double> scores = Evaluate(job, ErraticEnv::Make, one).value().scores;
  EXPECT_EQ(scores.size(), 30);
  EXPECT_LT(std::ranges::min(scores), std::ranges::max(scores));
  EXPECT_EQ(Evaluate(job, ErraticEnv::Make, many).value().scores, scores);
}

TEST(Protocol, NormalisesByItsOwnHumanScores) {
  // The Nature paper's Extended Data Table 2 gives 1327.2% and 25.9%.
  EXPECT_NEAR(FindProtocol("nature2015").HumanNormalized("breakout", 401.2).value(), 1327.2, 0.1);
  EXPECT_NEAR(FindProtocol("nature2015").HumanNormalized("seaquest", 5286).value(), 25.9, 0.1);
  EXPECT_NEAR(FindProtocol("rainbow2018").HumanNormalized("seaquest", 42054.7).value(), 100, 1e-9);
  EXPECT_EQ(FindProtocol("nips2013").HumanNormalized("alien", 1), std::nullopt);
}

}  // namespace
}  // namespace dqn
