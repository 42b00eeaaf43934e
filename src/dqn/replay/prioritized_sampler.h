// Proportional prioritised replay (Schaul et al. 2016).
#pragma once

#include <vector>

#include "dqn/base/random.h"
#include "dqn/replay/replay.h"
#include "dqn/replay/sum_tree.h"

namespace dqn {

struct PriorityOptions {
  bool prioritized = false;
  float priority_alpha = 0.6f;
  double priority_beta = 0.4;
  int64_t priority_beta_steps = 50'000'000;

  void Describe(Options& options);
};

class PrioritizedSampler {
 public:
  static constexpr int64_t kBytesPerSlot = 2 * sizeof(double) + sizeof(float);

  // `replay` must outlive the sampler.
  PrioritizedSampler(const PriorityOptions& options, const Replay& replay);

  // Call after appending to the replay. New transitions get the largest priority so far.
  void CatchUp();

  // One slot from each of `count` equal slices of the total priority. The replay must have a
  // transition.
  std::vector<Slot> Sample(int count, Random random) const;

  // Sets the importance weights, relative to the largest in the batch.
  void Weigh(std::span<const Slot> slots, int64_t steps_after_warmup, Batch& batch) const;

  void SetPriority(Slot slot, float priority);

  // Load the replay first.
  void State(Archive& archive);

 private:
  struct Lane {
    int64_t seen = 0;      // The leaves of the entries before this index are theirs.
    int64_t complete = 0;  // The transitions before this index have priorities.
  };

  size_t Leaf(Slot slot) const;
  Slot SlotAt(size_t leaf) const;

  PriorityOptions options_;
  const Replay& replay_;
  SumTree tree_;  // priority^alpha, or 0 where there is no transition.
  std::vector<Lane> lanes_;
  float largest_ = 1;  // Also to the power of alpha.
};

}  // namespace dqn
