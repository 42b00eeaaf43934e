#include <map>

#include "dqn/agent/dqn_agent.h"
#include "support.h"

namespace dqn {
namespace {

// A blank picture. Only 40 steps ON in a row pay, and they end the game.
class Road final : public Environment {
 public:
  static std::unique_ptr<Environment> Make(const EnvOptions& /*options*/) {
    return std::make_unique<Road>();
  }

  const EnvSpec& spec() const override { return spec_; }
  void Reset(uint64_t /*seed*/, std::span<uint8_t> frame) override {
    lane_ = 0;
    std::ranges::fill(frame, 0);
  }
  Outcome Step(int action, std::span<uint8_t> frame) override {
    std::ranges::fill(frame, 0);
    lane_ = action == 1 ? lane_ + 1 : 0;
    return {.reward = lane_ == 40 ? 1.0f : 0, .terminated = lane_ == 40};
  }

 private:
  EnvSpec spec_{"road", {8, 8}, {"BACK", "ON"}, 1, ""};
  int lane_ = 0;
};

// Epsilon falls from 1 to 0.5 in 200 steps. That is too high for greedy actions to cross the road.
struct Searcher {
  Searcher(int64_t after_steps, const EnvFactory& make)
      : agent(OptionsFrom(TinySettings(), {{"search_after_steps", std::to_string(after_steps)},
                                           {"epsilon_end", "0.5"}}),
              1, MakeEnvironments(make, {}, 3, pool), {}, pool) {}

  DqnAgent& At(int64_t step) {
    while (agent.status().steps < step) agent.Round();
    return agent;
  }

  double Epsilon() {
    const Metrics metrics = agent.Measure();
    return std::map(std::from_range, metrics).at("epsilon");
  }

  ThreadPool pool{1};
  DqnAgent agent;
};

TEST(RewardSearch, FindsARewardThatDitheringNeverDoes) {
  EXPECT_EQ(Searcher(0, Road::Make).At(9000).TakeGames().size(), 0);
  Searcher searcher(600, Road::Make);
  EXPECT_EQ(searcher.At(600).TakeGames().size(), 0);
  EXPECT_GT(searcher.At(9000).TakeGames().size(), 10);
}

TEST(RewardSearch, StartsEpsilonOverUntilTheFirstReward) {
  Searcher searcher(600, Road::Make);
  searcher.At(597);
  EXPECT_EQ(searcher.Epsilon(), 0.5);
  int64_t step = 600;
  for (; searcher.At(step).TakeGames().empty(); step += 3) {
    ASSERT_EQ(searcher.Epsilon(), 1);
    ASSERT_LT(step, 9000);
  }
  searcher.At(step + 120);
  EXPECT_DOUBLE_EQ(searcher.Epsilon(), 0.7);
}

TEST(RewardSearch, LeavesARunThatHasHadARewardAlone) {
  EXPECT_EQ(Searcher(100, ErraticEnv::Make).At(600).policy().WeightsHash(),
            Searcher(0, ErraticEnv::Make).At(600).policy().WeightsHash());
}

TEST(RewardSearch, ResumesAsIfNeverStopped) {
  for (const int64_t stop : {300, 630, 4000}) {
    Searcher unbroken(600, Road::Make);
    Searcher resumed(600, Road::Make);
    unbroken.At(stop).TakeGames();
    Restore(resumed.agent, Saved(unbroken.agent));
    EXPECT_EQ(resumed.At(5000).policy().WeightsHash(), unbroken.At(5000).policy().WeightsHash())
        << "stopped at " << stop;
  }
}

}  // namespace
}  // namespace dqn
