// The replay memory. It stores each frame once, and builds states and n-step returns when asked.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "dqn/base/archive.h"
#include "dqn/base/batch.h"
#include "dqn/base/options.h"
#include "dqn/replay/frame_store.h"

namespace dqn {

inline constexpr int kMaxNStep = 1000;

// How far a transition's return looks ahead.
struct Horizon {
  double gamma;
  int n_step;
  double reward_unit = 1;  // Divides the rewards.
};

template <class Discount, class StepCount>
struct BasicReplayOptions {
  int64_t replay_capacity = 1'000'000;
  Discount gamma = 0.99;
  StepCount n_step = 1;

  void Describe(Options& options) {
    options.Section("Replay");
    options.Add("replay_capacity", replay_capacity, {1, 1e9}, "Steps that the replay holds.");
    options.Add("gamma", gamma, {0, 1}, "Discount per step.");
    options.Add("n_step", n_step, {1, kMaxNStep}, "Rewards that are summed before bootstrapping.");
  }
};
using ReplayOptions = BasicReplayOptions<double, int>;
using ScheduledReplayOptions = BasicReplayOptions<Schedule<double>, Schedule<int>>;

// Each environment has a lane of its own, with an equal share of the capacity. A lane holds one
// entry for each step, and one more for the last frame of a truncated episode.
struct Slot {
  int lane = 0;
  int64_t index = 0;  // Only grows.
};

class Replay final : public FrameSource {
 public:
  // Throws an InputError if the capacity is too small for that many lanes.
  Replay(const ReplayOptions& options, StackShape stack, int lanes, int actions);

  // Different lanes may be appended to at the same time.
  void Append(int lane, const Experience& step);

  // The lane's next step starts a new episode. Its last one becomes the final frame of the old.
  void CutEpisode(int lane);

  const StackShape& stack() const { return stack_; }
  int lanes() const { return static_cast<int>(lanes_.size()); }
  int64_t lane_capacity() const { return lane_capacity_; }
  // A lane's entries have the indices from `begin` up to `end`.
  int64_t begin(int lane) const { return std::max<int64_t>(0, end(lane) - lane_capacity_); }
  int64_t end(int lane) const { return lanes_[lane].frames.end(); }

  int64_t size() const;  // Entries in all lanes.
  int64_t bytes() const;

  // Whether an action was taken here, and its n steps or its episode's end have arrived.
  bool HasTransition(Slot slot) const;
  bool HasAnyTransition() const;

  // Every slot must have a transition. The batch is valid until the next Append.
  void Gather(std::span<const Slot> slots, Batch& batch) const {
    Gather(slots, {options_.gamma, options_.n_step}, batch);
  }
  // The same, for a horizon of no more steps than the replay's own.
  void Gather(std::span<const Slot> slots, Horizon horizon, Batch& batch) const;

  float GetReward(Slot slot) const { return std::bit_cast<float>(At(slot).reward_bits); }

  FrameId Frame(Slot slot) const { return slot.index * lanes() + slot.lane; }
  const uint8_t* Read(FrameId id, std::span<uint8_t> scratch) const override;
  void Prefetch(FrameId id) const override;
  int64_t ring_frames() const override { return (lane_capacity_ + stack_.frames) * lanes(); }

  void State(Archive& archive);

 private:
  static constexpr uint16_t kNoAction = 0xffff;

  struct Entry {
    uint32_t reward_bits = 0;  // A float, as bits so that the struct can be stored as it is.
    uint16_t action = kNoAction;
    EpisodeEnd end = EpisodeEnd::kNone;
    uint8_t older_frames = 0;  // How many of its state's older frames are from its own episode.
  };

  struct Lane {
    FrameStore frames;
    std::vector<Entry> entries = {};  // A ring, once it is full.
  };

  const Entry& At(Slot slot) const {
    return lanes_[slot.lane].entries[slot.index % lane_capacity_];
  }
  Entry& At(Slot slot) { return lanes_[slot.lane].entries[slot.index % lane_capacity_]; }
  void AppendEntry(int lane, std::span<const uint8_t> frame, Entry entry);
  void AppendState(Slot slot, Stacks& stacks) const;
  void CheckLoaded(int lane) const;

  ReplayOptions options_;
  StackShape stack_;
  int actions_;
  int64_t lane_capacity_;
  std::vector<Lane> lanes_;
  std::vector<uint8_t> black_frame_;
};

}  // namespace dqn
