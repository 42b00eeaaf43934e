#include "dqn/replay/replay.h"

#include <cmath>
#include <map>

#include "dqn/env/actor.h"
#include "dqn/replay/prioritized_sampler.h"
#include "dqn/replay/uniform_sampler.h"
#include "support.h"

namespace dqn {
namespace {

// The replay's slow twin: it keeps whole states, as the actor saw them, and forgets nothing.
struct PlainEntry {
  std::vector<uint8_t> state;
  std::optional<Experience> step;  // None for the state that a time limit cut off.
};
using PlainLane = std::vector<PlainEntry>;

struct PlainTransition {
  Transition transition;
  const std::vector<uint8_t>* next_state;  // Null after a terminal.
};

std::optional<PlainTransition> TransitionAt(const PlainLane& lane, size_t index,
                                            const ReplayOptions& options) {
  if (!lane[index].step) return std::nullopt;
  const int action = lane[index].step->action;
  double reward = 0;
  double discount = 1;
  for (int taken = 0; index < lane.size(); ++index, ++taken) {
    const std::optional<Experience>& step = lane[index].step;
    if (taken == options.n_step || !step) {
      return {
          {{action, static_cast<float>(reward), static_cast<float>(discount)}, &lane[index].state}};
    }
    reward += discount * step->reward;
    discount *= options.gamma;
    if (step->end == EpisodeEnd::kTerminal) {
      return {{{action, static_cast<float>(reward), 0}, nullptr}};
    }
  }
  return std::nullopt;
}

class Recording {
 public:
  Recording(const ReplayOptions& options, StackShape stack, int envs, uint64_t seed)
      : replay(options, stack, envs, 3),
        plain(envs),
        stack_(stack),
        random_(TestRandom(seed)),
        actor_({.clip_rewards = false}, MakeEnvironments(ErraticEnv::Make, {}, envs, pool_), stack,
               seed, pool_) {}

  void Step() {
    std::vector<int> actions;
    for (int env = 0; env < actor_.envs(); ++env) {
      actions.push_back(random_.Below(3));
      plain[env].push_back({actor_.States({&env, 1}).Bytes(stack_.frame), {}});
    }
    std::vector<Experience> steps(actor_.envs());
    actor_.Step(actions, steps);
    for (int env = 0; env < actor_.envs(); ++env) {
      replay.Append(env, steps[env]);
      plain[env].back().step = steps[env];
      if (steps[env].end != EpisodeEnd::kTruncated) continue;
      std::vector<uint8_t> state = plain[env].back().state;
      state.erase(state.begin(), state.begin() + std::ssize(steps[env].final_frame));
      state.append_range(steps[env].final_frame);
      plain[env].push_back({state, {}});
    }
  }

  Replay replay;
  std::vector<PlainLane> plain;

 private:
  StackShape stack_;
  Random random_;
  ThreadPool pool_{1};
  Actor actor_;
};

void ExpectEqualReplays(const Recording& recording, const ReplayOptions& options) {
  const Replay& replay = recording.replay;
  const int64_t lane_capacity = options.replay_capacity / replay.lanes();
  bool any = false;
  for (int lane = 0; lane < replay.lanes(); ++lane) {
    const PlainLane& plain = recording.plain[lane];
    ASSERT_FALSE(replay.HasTransition({lane, std::ssize(plain) - lane_capacity - 1}));
    ASSERT_FALSE(replay.HasTransition({lane, std::ssize(plain)}));
    for (int64_t i = std::max<int64_t>(0, std::ssize(plain) - lane_capacity); i < std::ssize(plain);
         ++i) {
      const Slot slot{lane, i};
      const auto expected = TransitionAt(plain, i, options);
      ASSERT_EQ(replay.HasTransition(slot), expected.has_value());
      if (!expected) continue;
      any = true;
      Batch batch;
      replay.Gather({&slot, 1}, batch);
      ASSERT_EQ(batch.states.Bytes(ErraticEnv::kFrame), plain[i].state);
      ASSERT_EQ(batch.transitions[0].action, expected->transition.action);
      ASSERT_EQ(batch.transitions[0].reward, expected->transition.reward);
      ASSERT_EQ(batch.transitions[0].discount, expected->transition.discount);
      if (expected->next_state == nullptr) continue;
      ASSERT_EQ(batch.next_states.Bytes(ErraticEnv::kFrame), *expected->next_state);
    }
  }
  ASSERT_EQ(replay.HasAnyTransition(), any);
}

TEST(Replay, EqualsAPlainOneThroughManyWraps) {
  for (uint64_t seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    Random random = TestRandom(seed);
    const int envs = 1 + random.Below(4);
    const int n_step = 1 + random.Below(5);
    const ReplayOptions options{envs * (n_step + 2) + random.Below(seed % 2 == 0 ? 5 : 300), 0.9,
                                n_step};
    const StackShape stack{ErraticEnv::kFrame, 1 + random.Below(5),
                           static_cast<StackPadding>(random.Below(2))};
    Recording recording(options, stack, envs, seed);
    for (int step = 0; step < 1000; ++step) {
      recording.Step();
      if (step < 10 || random.Chance(0.1)) {
        ASSERT_NO_FATAL_FAILURE(ExpectEqualReplays(recording, options));
      }
    }
  }
}

TEST(Replay, ACutEpisodeEndsAsAtATimeLimit) {
  Replay replay({.replay_capacity = 20, .gamma = 0.5, .n_step = 3}, {{1, 1}, 2}, 1, 1);
  for (const uint8_t frame : {1, 2, 3, 4, 5}) {
    replay.Append(0, {{frame}, 0, 1, EpisodeEnd::kNone, {}});
    if (frame >= 3) replay.CutEpisode(0);
  }
  replay.CutEpisode(0);
  for (int index = 0; index < 5; ++index) EXPECT_EQ(replay.HasTransition({0, index}), index < 2);
  Batch batch;
  replay.Gather(std::vector<Slot>{{0, 0}}, batch);
  EXPECT_EQ(batch.transitions[0].reward, 1.5);
  EXPECT_EQ(batch.transitions[0].discount, 0.25);
  EXPECT_THAT(batch.next_states.Bytes({1, 1}), testing::ElementsAre(2, 3));
}

TEST(Replay, StopsGrowingOnceFull) {
  Recording recording({.replay_capacity = 2000}, {ErraticEnv::kFrame, 4}, 2, 1);
  for (int step = 0; step < 1000; ++step) recording.Step();
  const int64_t full_bytes = recording.replay.bytes();
  for (int step = 0; step < 5000; ++step) recording.Step();
  EXPECT_EQ(recording.replay.size(), 2000);
  EXPECT_LT(recording.replay.bytes(), full_bytes * 11 / 10);
}

TEST(Replay, RefusesACapacityWithNoRoomForATransition) {
  EXPECT_INPUT_ERROR(Replay({39, 0.99, 3}, {{8, 8}, 4}, 8, 3), "at least 40");
}

TEST(UniformSampler, DrawsEveryTransitionEquallyOften) {
  Recording recording({.replay_capacity = 1000, .n_step = 3}, {ErraticEnv::kFrame, 4}, 3, 1);
  for (int step = 0; step < 70; ++step) recording.Step();
  const Replay& replay = recording.replay;
  std::map<FrameId, int> counts;
  for (int lane = 0; lane < replay.lanes(); ++lane) {
    for (Slot slot{lane, 0}; slot.index < replay.end(lane); ++slot.index) {
      if (replay.HasTransition(slot)) counts[replay.Frame(slot)] = 0;
    }
  }
  constexpr int kEach = 500;
  const auto cells = static_cast<int>(counts.size());
  for (const Slot slot : SampleUniformly(replay, kEach * cells, TestRandom(1))) {
    ++counts.at(replay.Frame(slot));
  }
  double chi_square = 0;
  for (const auto& [frame, count] : counts) {
    chi_square += (count - kEach) * (count - kEach) / double{kEach};
  }
  EXPECT_NEAR(chi_square, cells - 1, 4 * std::sqrt(2.0 * cells));
}

TEST(SumTree, DrawsInProportion) {
  for (const int size : {1, 3, 1000, 4097}) {
    Random random = TestRandom(size);
    SumTree tree(size);
    for (int i = 0; i < 3 * size; ++i) tree.Set(i % size, 0.2 + random.Fraction());
    const int draws = 300 * size;
    std::vector<int> counts(size);
    for (int i = 0; i < draws; ++i) ++counts.at(tree.Find(random.Fraction()));
    double chi_square = 0;
    for (int i = 0; i < size; ++i) {
      const double expected = draws * tree.at(i) / tree.total();
      chi_square += (counts[i] - expected) * (counts[i] - expected) / expected;
    }
    EXPECT_NEAR(chi_square, size - 1, 4 * std::sqrt(2.0 * size)) << size;
  }
}

TEST(SumTree, NeverFindsAZeroAndForgetsHugeValues) {
  SumTree tree(11);
  for (int i = 0; i < 11; ++i) tree.Set(i, 1e12);
  for (int i = 0; i < 11; ++i) tree.Set(i, i == 4 ? 1e-12 : 0);
  EXPECT_EQ(tree.total(), 1e-12);
  for (const double fraction : {0.0, 0.5, 1.0}) EXPECT_EQ(tree.Find(fraction), 4);
}

TEST(PrioritizedSampler, DrawsOnlyTransitionsWhateverThePriorities) {
  for (const int capacity : {15, 100}) {
    Recording recording({.replay_capacity = capacity, .n_step = 3}, {ErraticEnv::kFrame, 4}, 3, 1);
    PrioritizedSampler sampler({.priority_alpha = 1}, recording.replay);
    Random random = TestRandom(1);
    for (int step = 0; step < 1000; ++step) {
      recording.Step();
      if (step % 10 < 7) continue;  // More than a small lane's whole length arrives at once.
      sampler.CatchUp();
      const std::vector<Slot> slots = sampler.Sample(8, TestRandom(step));
      Batch batch{{}, {}, std::vector<Transition>(slots.size())};
      sampler.Weigh(slots, step, batch);
      for (size_t i = 0; i < slots.size(); ++i) {
        ASSERT_TRUE(recording.replay.HasTransition(slots[i]));
        ASSERT_TRUE(batch.transitions[i].weight > 0 && batch.transitions[i].weight <= 1.000001f);
        sampler.SetPriority(slots[i], std::array{0.0f, 1e-12f, 1.0f, 1e12f}[random.Below(4)]);
      }
    }
  }
}

TEST(PrioritizedSampler, FollowsThePapersFormulas) {
  Replay replay({.replay_capacity = 10}, {{1, 1}, 1}, 1, 1);
  PrioritizedSampler sampler({true, 0.5f, 0.5, 100}, replay);
  const auto append = [&] {
    replay.Append(0, {{0}, 0, 0, EpisodeEnd::kTerminal, {}});
    sampler.CatchUp();
  };
  append();
  append();
  sampler.SetPriority({0, 1}, 16);
  append();  // The three are now as 1 : 4 : 4.
  std::vector<int> counts(3);
  for (const Slot slot : sampler.Sample(900, TestRandom(1))) ++counts.at(slot.index);
  EXPECT_NEAR(counts[0], 100, 1);
  EXPECT_NEAR(counts[2], 400, 1);

  Batch batch{{}, {}, std::vector<Transition>(2)};
  for (const auto& [step, weight] : {std::pair{0, 0.5}, {100, 0.25}}) {
    sampler.Weigh(std::vector<Slot>{{0, 0}, {0, 1}}, step, batch);
    EXPECT_NEAR(batch.transitions[0].weight, 1, 1e-6);
    EXPECT_NEAR(batch.transitions[1].weight, weight, 1e-6);
  }
}

}  // namespace
}  // namespace dqn
