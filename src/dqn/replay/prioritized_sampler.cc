#include "dqn/replay/prioritized_sampler.h"

#include <algorithm>
#include <cmath>

#include "dqn/base/portable_math.h"
#include "dqn/base/schedule.h"

namespace dqn {

void PriorityOptions::Describe(Options& options) {
  options.Add("prioritized", prioritized, "Sample transitions in proportion to their last error.");
  options.Add("priority_alpha", priority_alpha, {0, 1}, "The power of the error; 0 is uniform.");
  options.Add("priority_beta", priority_beta, {0, 1},
              "The power of the importance weights, at first.");
  options.Add("priority_beta_steps", priority_beta_steps, {1, kMaxSteps},
              "Steps after the warm-up over which that power rises to 1.");
  options.SetCondition(3, {"prioritized", "true", [this] { return prioritized; }});
}

PrioritizedSampler::PrioritizedSampler(const PriorityOptions& options, const Replay& replay)
    : options_(options),
      replay_(replay),
      tree_(replay.lanes() * replay.lane_capacity()),
      lanes_(replay.lanes()) {}

void PrioritizedSampler::CatchUp() {
  for (int i = 0; i < replay_.lanes(); ++i) {
    Lane& lane = lanes_[i];
    for (; lane.seen < replay_.end(i); ++lane.seen) tree_.Set(Leaf({i, lane.seen}), 0);
    // Transitions are completed in order. Entries that are passed over will never be one.
    for (Slot slot{i, lane.complete}; slot.index < lane.seen; ++slot.index) {
      if (!replay_.HasTransition(slot)) continue;
      tree_.Set(Leaf(slot), largest_);
      lane.complete = slot.index + 1;
    }
  }
}

std::vector<Slot> PrioritizedSampler::Sample(int count, Random random) const {
  std::vector<Slot> slots;
  for (int i = 0; i < count; ++i) {
    slots.push_back(SlotAt(tree_.Find((i + random.Fraction()) / count)));
  }
  return slots;
}

void PrioritizedSampler::Weigh(std::span<const Slot> slots, int64_t steps_after_warmup,
                               Batch& batch) const {
  const double beta =
      Ramp(options_.priority_beta, 1, options_.priority_beta_steps, steps_after_warmup);
  double least = kInfinity;
  for (const Slot slot : slots) least = std::min(least, tree_.at(Leaf(slot)));
  for (size_t i = 0; i < slots.size(); ++i) {
    const double ratio = std::max(least / tree_.at(Leaf(slots[i])), 1e-30);
    batch.transitions[i].weight = Pow(static_cast<float>(ratio), static_cast<float>(beta));
  }
}

void PrioritizedSampler::SetPriority(Slot slot, float priority) {
  // A priority of 0 would never be drawn again, or would have an infinite weight.
  const float powered = Pow(Clamp(priority, 1e-12f, 1e12f), options_.priority_alpha);
  largest_ = std::max(largest_, powered);
  tree_.Set(Leaf(slot), powered);
}

size_t PrioritizedSampler::Leaf(Slot slot) const {
  return slot.lane * replay_.lane_capacity() + slot.index % replay_.lane_capacity();
}

Slot PrioritizedSampler::SlotAt(size_t leaf) const {
  const int64_t capacity = replay_.lane_capacity();
  const auto lane = static_cast<int>(leaf / capacity);
  const int64_t begin = replay_.begin(lane);
  return {lane, begin + (static_cast<int64_t>(leaf) + capacity - begin % capacity) % capacity};
}

void PrioritizedSampler::State(Archive& archive) {
  archive("largest_priority", largest_);
  Archive::Require(largest_ >= 1 && std::isfinite(largest_), "largest_priority");
  for (int i = 0; i < replay_.lanes(); ++i) {
    const int64_t begin = replay_.begin(i);
    std::vector<float> priorities;
    for (Slot slot{i, begin}; slot.index < replay_.end(i); ++slot.index) {
      priorities.push_back(static_cast<float>(tree_.at(Leaf(slot))));
    }
    archive.Fixed("priorities", std::span(priorities));
    if (!archive.loading()) continue;
    lanes_[i] = {replay_.end(i), begin};
    for (Slot slot{i, begin}; slot.index < replay_.end(i); ++slot.index) {
      const float priority = priorities[slot.index - begin];
      // A migration may shorten the returns, and so complete transitions that CatchUp then adds.
      const bool complete = priority != 0;
      Archive::Require(
          !complete || (std::isnormal(priority) && priority > 0 && replay_.HasTransition(slot)),
          "priorities");
      tree_.Set(Leaf(slot), priority);
      if (complete) lanes_[i].complete = slot.index + 1;
    }
  }
}

}  // namespace dqn
