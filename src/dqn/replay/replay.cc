#include "dqn/replay/replay.h"

#include <bit>

#include "dqn/base/error.h"

namespace dqn {

Replay::Replay(const ReplayOptions& options, StackShape stack, int lanes, int actions)
    : options_(options),
      stack_(stack),
      actions_(actions),
      lane_capacity_(options.replay_capacity / lanes),
      lanes_(lanes, Lane{FrameStore(stack.frame)}),
      black_frame_(stack.frame.bytes()) {
  // Enough for one whole transition, wherever an episode ends.
  const int least = options.n_step + 2;
  if (lane_capacity_ < least) {
    throw InputError(
        "replay_capacity must be at least {} with envs = {} and {}-step returns, not {}",
        least * lanes, lanes, options.n_step, options.replay_capacity);
  }
}

void Replay::Append(int lane, const Experience& step) {
  if (step.discarded) return CutEpisode(lane);
  AppendEntry(lane, step.frame,
              {std::bit_cast<uint32_t>(step.reward), static_cast<uint16_t>(step.action), step.end});
  if (step.end == EpisodeEnd::kTruncated) AppendEntry(lane, step.final_frame, {});
}

void Replay::AppendEntry(int lane, std::span<const uint8_t> frame, Entry entry) {
  const int64_t index = end(lane);
  if (index > 0) {
    const Entry& previous = At({lane, index - 1});
    if (previous.end != EpisodeEnd::kTerminal && previous.action != kNoAction) {
      entry.older_frames =
          static_cast<uint8_t>(std::min(previous.older_frames + 1, stack_.frames - 1));
    }
  }
  std::vector<Entry>& entries = lanes_[lane].entries;
  if (index < lane_capacity_) entries.emplace_back();
  entries[index % lane_capacity_] = entry;
  lanes_[lane].frames.Append(frame);
  // The oldest entries' states reach a few frames further back.
  lanes_[lane].frames.DropBefore(begin(lane) - (stack_.frames - 1));
}

void Replay::CutEpisode(int lane) {
  const auto goes_on = [&](int64_t index) {
    return index >= begin(lane) && At({lane, index}).action != kNoAction &&
           At({lane, index}).end == EpisodeEnd::kNone;
  };
  const int64_t last = end(lane) - 1;
  if (!goes_on(last)) return;
  At({lane, last}).action = kNoAction;
  if (goes_on(last - 1)) At({lane, last - 1}).end = EpisodeEnd::kTruncated;
}

int64_t Replay::size() const {
  int64_t entries = 0;
  for (const Lane& lane : lanes_) entries += std::ssize(lane.entries);
  return entries;
}

int64_t Replay::bytes() const {
  int64_t total = size() * int64_t{sizeof(Entry)};
  for (const Lane& lane : lanes_) total += lane.frames.bytes();
  return total;
}

bool Replay::HasTransition(Slot slot) const {
  const int64_t lane_end = end(slot.lane);
  if (slot.index < begin(slot.lane) || slot.index >= lane_end) return false;
  if (At(slot).action == kNoAction) return false;
  if (slot.index + options_.n_step < lane_end) return true;
  for (; slot.index < lane_end; ++slot.index) {
    if (At(slot).end != EpisodeEnd::kNone) return true;
  }
  return false;
}

// The oldest step is the first to be complete, and only final frames can come before it.
bool Replay::HasAnyTransition() const {
  for (int lane = 0; lane < lanes(); ++lane) {
    Slot oldest{lane, begin(lane)};
    while (oldest.index < end(lane) && At(oldest).action == kNoAction) ++oldest.index;
    if (HasTransition(oldest)) return true;
  }
  return false;
}

void Replay::Gather(std::span<const Slot> slots, Horizon horizon, Batch& batch) const {
  batch.states.source = batch.next_states.source = this;
  batch.states.frames.clear();
  batch.next_states.frames.clear();
  batch.transitions.clear();
  for (const Slot slot : slots) {
    Slot next = slot;
    double reward = 0;
    double discount = 1;
    EpisodeEnd end = EpisodeEnd::kNone;
    for (int i = 0; i < horizon.n_step && end == EpisodeEnd::kNone; ++i, ++next.index) {
      reward += discount * (GetReward(next) / horizon.reward_unit);
      discount *= horizon.gamma;
      end = At(next).end;
    }
    const bool terminal = end == EpisodeEnd::kTerminal;
    AppendState(slot, batch.states);
    AppendState(terminal ? slot : next, batch.next_states);  // After a terminal, any state will do.
    batch.transitions.push_back(
        {At(slot).action, static_cast<float>(reward), terminal ? 0 : static_cast<float>(discount)});
  }
}

void Replay::AppendState(Slot slot, Stacks& stacks) const {
  const int older_frames = At(slot).older_frames;
  for (int back = stack_.frames - 1; back >= 0; --back) {
    const bool black = back > older_frames && stack_.padding == StackPadding::kZeros;
    stacks.frames.push_back(black ? kBlackFrame
                                  : Frame({slot.lane, slot.index - std::min(back, older_frames)}));
  }
}

const uint8_t* Replay::Read(FrameId id, std::span<uint8_t> scratch) const {
  if (id == kBlackFrame) return black_frame_.data();
  return lanes_[id % lanes()].frames.Read(id / lanes(), scratch);
}

void Replay::Prefetch(FrameId id) const {
  if (id != kBlackFrame) lanes_[id % lanes()].frames.Prefetch(id / lanes());
}

void Replay::State(Archive& archive) {
  for (int lane = 0; lane < lanes(); ++lane) {
    lanes_[lane].frames.State(archive);
    archive("entries", lanes_[lane].entries);
    if (archive.loading()) CheckLoaded(lane);
  }
}

// Whatever Gather will read must be there.
void Replay::CheckLoaded(int lane) const {
  Archive::Require(std::ssize(lanes_[lane].entries) == end(lane) - begin(lane), "entries");
  const int64_t first_frame = lanes_[lane].frames.begin();
  Archive::Require(first_frame <= std::max<int64_t>(0, begin(lane) - (stack_.frames - 1)),
                   "entries");
  for (int64_t index = begin(lane); index < end(lane); ++index) {
    const Entry& entry = At({lane, index});
    Archive::Require((entry.action < actions_ || entry.action == kNoAction) &&
                         entry.older_frames < stack_.frames &&
                         index - entry.older_frames >= first_frame &&
                         entry.end <= EpisodeEnd::kTruncated &&
                         (entry.end != EpisodeEnd::kTruncated || index + 1 < end(lane)),
                     "entries");
  }
}

}  // namespace dqn
