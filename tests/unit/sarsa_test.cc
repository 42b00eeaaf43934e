#include <map>

#include "dqn/agent/sarsa_agent.h"
#include "support.h"

namespace dqn {
namespace {

using testing::ElementsAre;

TEST(ScreenFeatures, FollowThePapersDefinition) {
  const FrameShape shape{210, 160};
  const std::vector<uint8_t> background(shape.bytes(), 6);
  std::vector<uint8_t> screen = background;
  screen[14 * 160 + 9] = 0x12;   // The first tile's last pixel: colour 9, or 1 in SECAM.
  screen[15 * 160 + 10] = 0x16;  // Tile 17: colour 11, or 3, as is the background's.
  EXPECT_EQ(FeatureCount(FeatureSet::kBasic), 28'672 + 1);
  EXPECT_THAT(FindFeatures(FeatureSet::kBasic, shape, screen, background),
              ElementsAre(9, 17 * 128 + 11, 28'672));
  EXPECT_EQ(FeatureCount(FeatureSet::kBass), 1'606'528 + 1);
  EXPECT_THAT(FindFeatures(FeatureSet::kBass, shape, screen, background),
              ElementsAre(1, 139, 1792 + 1791 + (139 - 2), 1'606'528));
}

TEST(ScreenFeatures, EveryPairHasANumberOfItsOwn) {
  std::vector<uint8_t> screen(size_t{14} * 16 * 8);
  for (size_t i = 0; i < screen.size(); ++i) screen[i] = i % 8 * 2;
  const ActiveFeatures all = FindFeatures(FeatureSet::kBass, {14, 128}, screen, {});
  ASSERT_EQ(all.size(), FeatureCount(FeatureSet::kBass));
  for (int i = 0; i < std::ssize(all); ++i) ASSERT_EQ(all[i], i);
}

// Tells a twin what the agent did and saw.
class Watched final : public Environment {
 public:
  struct Event {
    std::vector<uint8_t> frame;
    int action;  // -1 for a reset.
    Outcome outcome;
  };

  explicit Watched(std::vector<Event>& events) : events_(events) {}

  const EnvSpec& spec() const override { return env_.spec(); }
  void Reset(uint64_t seed, std::span<uint8_t> frame) override {
    env_.Reset(seed, frame);
    events_.push_back({{frame.begin(), frame.end()}, -1, {}});
  }
  Outcome Step(int action, std::span<uint8_t> frame) override {
    Outcome outcome = env_.Step(action, frame);
    outcome.terminated |= outcome.truncated;  // The action chosen at a time limit is never seen.
    events_.push_back({{frame.begin(), frame.end()}, action, outcome});
    return outcome;
  }

 private:
  ErraticEnv env_;
  std::vector<Event>& events_;
};

// The textbook's loop, with a trace for every weight.
std::vector<double> PlainSarsa(std::span<const Watched::Event> events, const Policy& policy) {
  const size_t count = FeatureCount(FeatureSet::kBasic);
  std::vector<double> weights(3 * count);
  std::map<size_t, double> traces;
  const auto features = [&](size_t t) {
    return FindFeatures(FeatureSet::kBasic, policy.frame, events[t].frame, policy.input.background);
  };
  const auto value = [&](size_t t) {
    double sum = 0;
    for (const int feature : features(t)) sum += weights[events[t + 1].action * count + feature];
    return sum;
  };
  double unit = 0;
  size_t most_active = 0;
  for (size_t t = 0; t + 1 < events.size(); ++t) {
    const Watched::Event& next = events[t + 1];
    if (next.action < 0) {
      traces.clear();
      continue;
    }
    if (unit == 0) unit = std::abs(next.outcome.reward);
    const double error = (unit == 0 ? 0 : next.outcome.reward / unit) +
                         (next.outcome.terminated ? 0 : 0.8 * value(t + 1)) - value(t);
    for (auto& [index, trace] : traces) trace = trace * 0.8 * 0.9 < 0.01 ? 0 : trace * 0.8 * 0.9;
    for (const int feature : features(t)) traces[next.action * count + feature] = 1;
    most_active = std::max(most_active, features(t).size());
    for (const auto& [index, trace] : traces) {
      weights[index] += 0.5 / static_cast<double>(most_active) * error * trace;
    }
  }
  return weights;
}

TEST(SarsaAgent, AgreesWithItsPlainTwin) {
  std::vector<Watched::Event> events;
  Environments envs;
  envs.push_back(std::make_unique<Watched>(events));
  ThreadPool pool(1);
  SarsaAgent agent({}, OptionsFrom(SarsaSettings(), {{"envs", "1"}}), 1, std::move(envs), pool);
  while (agent.status().warming_up) agent.Round();
  const size_t first = events.size() - 1;
  while (agent.status().steps < 500 || events.back().action >= 0) agent.Round();

  const Policy policy = agent.policy();
  const std::vector<double> expected = PlainSarsa(std::span(events).subspan(first), policy);
  EXPECT_GT(std::ranges::max(expected), 0.05);
  for (size_t i = 0; i < expected.size(); ++i) ASSERT_NEAR(policy.parameters[i], expected[i], 1e-5);
}

}  // namespace
}  // namespace dqn
