// One suite for every class with a State. A subject wraps one: Advance(i) uses it for the i-th
// time, and returns what could be seen of it.
#include <fmt/format.h>

#include "dqn/agent/dqn_agent.h"
#include "dqn/agent/sarsa_agent.h"
#include "dqn/base/hash.h"
#include "dqn/replay/uniform_sampler.h"
#include "support.h"

namespace dqn {
namespace {

constexpr StackShape kStack{ErraticEnv::kFrame, 4};

Experience StepNumber(int i) {
  Experience step{std::vector<uint8_t>(kStack.frame.bytes()),
                  i % 3,
                  static_cast<float>(i % 5),
                  static_cast<EpisodeEnd>(i % 11 < 3 ? i % 11 : 0),
                  {}};
  ErraticEnv().Reset(i, step.frame);
  step.final_frame.assign(step.frame.rbegin(), step.frame.rend());
  return step;
}

std::string Text(const Metrics& metrics) {
  std::string text;
  for (const auto& [name, value] : metrics) text += fmt::format("{} {}, ", name, value);
  return text;
}

struct FrameStoreSubject {
  FrameStore object{kStack.frame};

  std::string Advance(int i) {
    object.Append(StepNumber(i).frame);
    object.DropBefore(i - 70);
    std::vector<uint8_t> scratch(kStack.frame.bytes());
    const uint8_t* frame = object.Read(std::max(0, i - 70), scratch);
    return std::string(frame, frame + scratch.size()) + std::to_string(object.bytes());
  }
};

struct ReplaySubject {
  ReplayOptions options{.replay_capacity = 90, .n_step = 2};
  Replay object{options, kStack, 2, 3};

  std::string Advance(int i) {
    object.Append(i % 2, StepNumber(i));
    if (!object.HasAnyTransition()) return "";
    Batch batch;
    object.Gather(SampleUniformly(object, 4, TestRandom(i)), batch);
    return fmt::format("{} {}", Hash(batch.next_states.Bytes(kStack.frame)),
                       Hash(batch.transitions));
  }
};

struct ActorSubject {
  ThreadPool pool{2};
  Actor object{{}, MakeEnvironments(ErraticEnv::Make, {}, 2, pool), kStack, 1, pool};

  std::string Advance(int i) {
    std::vector<Experience> steps(2);
    object.Step(std::vector{i % 3, i % 2}, steps);
    std::string seen = HashText(Hash(object.States(std::vector{0, 1}).Bytes(kStack.frame)));
    for (const GameResult& game : object.TakeGames()) {
      seen += fmt::format(" {} {} {}", game.step, game.score, game.length_steps);
    }
    return seen;
  }
};

struct LearnerSubject {
  ThreadPool pool{2};
  DqnOptions options = OptionsFrom(TinySettings());
  Network network{options.policy.network, kStack.frame, 3};
  Learner object{options.learner, network, 1, {}, pool};

  std::string Advance(int i) {
    const Experience step = StepNumber(i);
    if (i == 0) object.SetWeights(network.InitialParameters(1));
    if (i == 0) object.SetInputStats({step.final_frame, {}, {}});
    if (i % 40 == 0) object.SyncTarget();
    const PlainFrames frames(step.frame, kStack.frame);
    const Stacks state{&frames, {0, 0, 0, 0}};
    object.ComputeGradient({state, state, {{step.action, step.reward, 0.9f}}});
    object.ApplyGradient(i);
    return HashText(Hash(object.weights()));
  }
};

struct LearningStatsSubject {
  LearningStats object{{"A", "B", "C"}, 0.9, 100};

  std::string Advance(int i) {
    object.AddStep(StepNumber(i));
    const SampleResult sample{static_cast<float>(i), 1, 2, 0};
    object.AddUpdate({{sample}, 3});
    Metrics metrics;
    object.AppendTo(metrics);
    return Text(metrics);
  }
};

Settings MeasuredRewardUnit() { return {{"clip_rewards", "false"}, {"reward_unit", "auto"}}; }
Settings FittedSupport() {
  Settings settings = RainbowSwitches();
  settings.merge(MeasuredRewardUnit());
  settings.insert({{"categorical_min", "auto"}, {"categorical_max", "auto"}});
  return settings;
}
Settings NoSwitches() { return {}; }

template <Settings (*kGetSwitches)()>
struct DqnAgentSubject {
  ThreadPool pool{2};
  DqnAgent object{OptionsFrom(TinySettings(), kGetSwitches()),
                  1,
                  MakeEnvironments(ErraticEnv::Make, {}, 3, pool),
                  {},
                  pool};

  std::string Advance(int i) {
    object.Round();
    return fmt::format("{} {} {}", object.policy().WeightsHash(), object.TakeGames().size(),
                       i % 50 == 0 ? Text(object.Measure()) : "");
  }
};

struct SarsaAgentSubject {
  ThreadPool pool{2};
  SarsaAgent object{
      {}, OptionsFrom(SarsaSettings()), 1, MakeEnvironments(ErraticEnv::Make, {}, 2, pool), pool};

  std::string Advance(int i) {
    object.Round();
    return i % 10 == 0 ? object.policy().WeightsHash() + Text(object.Measure()) : "";
  }
};

template <class Subject>
class Stateful : public testing::Test {};

using Subjects =
    testing::Types<FrameStoreSubject, ReplaySubject, ActorSubject, LearnerSubject,
                   LearningStatsSubject, DqnAgentSubject<NoSwitches>,
                   DqnAgentSubject<RainbowSwitches>, DqnAgentSubject<MeasuredRewardUnit>,
                   DqnAgentSubject<FittedSupport>, SarsaAgentSubject>;
TYPED_TEST_SUITE(Stateful, Subjects, );

TYPED_TEST(Stateful, GoesOnInANewObjectAsIfNeverStopped) {
  for (const int stop : {0, 1, 10, 64, 150}) {
    TypeParam unbroken;
    for (int i = 0; i < stop; ++i) unbroken.Advance(i);
    TypeParam resumed;
    Restore(resumed.object, Saved(unbroken.object));
    for (int i = stop; i < stop + 110; ++i) {
      ASSERT_EQ(resumed.Advance(i), unbroken.Advance(i))
          << "stopped at " << stop << ", now at " << i;
    }
    EXPECT_TRUE(Saved(resumed.object) == Saved(unbroken.object));
  }
}

// Checksums keep such states out. Behind them, nothing may trust a length or an index either.
TYPED_TEST(Stateful, RefusesOrSurvivesADamagedState) {
  TypeParam original;
  for (int i = 0; i < 80; ++i) original.Advance(i);
  const std::string bytes = Saved(original.object);
  Random random = TestRandom(1);
  int refused = 0;
  for (int trial = 0; trial < 200; ++trial) {
    try {
      TypeParam subject;
      Restore(subject.object, Damaged(bytes, random));
      for (int i = 80; i < 85; ++i) subject.Advance(i);
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 40);
}

}  // namespace
}  // namespace dqn
