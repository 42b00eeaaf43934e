#include "dqn/agent/dead_units.h"

#include <algorithm>
#include <ranges>

#include "dqn/base/error.h"
#include "dqn/replay/uniform_sampler.h"

namespace dqn {
namespace {

constexpr int kStatesPerBatch = 16;

Stacks SampleStates(const Replay& replay, uint64_t seed, int64_t step, int batch_index) {
  Batch batch;
  const Random random(seed, Purpose::kDiagnostics, step, batch_index);
  replay.Gather(SampleUniformly(replay, kStatesPerBatch, random), batch);
  return batch.states;
}

}  // namespace

double MeasureDeadUnitFraction(Learner& learner, const Replay& replay, uint64_t seed,
                               int64_t step) {
  constexpr int kBatchCount = 8;
  LiveUnits live;
  for (int i = 0; i < kBatchCount; ++i) {
    learner.MarkLiveUnits(SampleStates(replay, seed, step, i), live);
  }
  auto units = std::views::join(live);
  return static_cast<double>(std::ranges::count(units, false)) /
         static_cast<double>(std::ranges::distance(units));
}

void CheckForDeadLayer(Learner& learner, const Replay& replay, uint64_t seed, int64_t step) {
  constexpr int kMaxBatchCount = 128;
  const auto is_dead = [](const std::vector<bool>& units) {
    return !std::ranges::contains(units, true);
  };
  LiveUnits live;
  std::vector<uint8_t> first_batch;
  bool states_differ = false;
  for (int i = 0; i < kMaxBatchCount; ++i) {
    const Stacks states = SampleStates(replay, seed, step, i);
    learner.MarkLiveUnits(states, live);
    if (std::ranges::none_of(live, is_dead)) return;
    const std::vector<uint8_t> bytes = states.Bytes(replay.stack().frame);
    if (i == 0) first_batch = bytes;
    states_differ |= bytes != first_batch;
  }
  if (!states_differ) return;  // With only one state, the head's biases can learn everything.
  throw DivergenceError(
      "training diverged: hidden layer {} of {} is dead. All its units are 0 on {} states from the "
      "replay, so Q no longer depends on the state. Try a lower learning_rate",
      std::ranges::find_if(live, is_dead) - live.begin() + 1, live.size(),
      kMaxBatchCount * kStatesPerBatch);
}

}  // namespace dqn
