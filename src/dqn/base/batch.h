// What passes from the actor and the replay to a network.
#pragma once

#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

#include "dqn/base/host_device.h"

namespace dqn {

// A frame is one observation, ready for a network: planes of one byte per pixel, then float
// features, then an action mask. An Atari frame is one grey plane, and nothing else.
struct FrameShape {
  int height = 0;
  int width = 0;
  int planes = 1;
  int features = 0;
  int mask_bytes = 0;  // One for each action, 1 if it is allowed; or none, if all always are.

  DQN_HOST_DEVICE size_t plane_bytes() const { return static_cast<size_t>(height) * width; }
  DQN_HOST_DEVICE size_t pixel_bytes() const { return plane_bytes() * planes; }
  DQN_HOST_DEVICE size_t mask_offset() const { return pixel_bytes() + features * sizeof(float); }
  DQN_HOST_DEVICE size_t bytes() const { return mask_offset() + mask_bytes; }

  DQN_HOST_DEVICE float Feature(const uint8_t* frame, int index) const {
    float value = 0;
    memcpy(&value, frame + pixel_bytes() + index * sizeof(float), sizeof(float));  // Unaligned.
    return value;
  }
  DQN_HOST_DEVICE const uint8_t* Mask(const uint8_t* frame) const {
    return mask_bytes == 0 ? nullptr : frame + mask_offset();
  }

  bool operator==(const FrameShape&) const = default;
};

// What fills a stack's older places at the start of an episode.
enum class StackPadding { kZeros, kRepeat };

// A state is the last few frames, oldest first.
struct StackShape {
  FrameShape frame;
  int frames = 0;
  StackPadding padding = StackPadding::kZeros;

  size_t bytes() const { return frame.bytes() * frames; }
};

using FrameId = int64_t;
inline constexpr FrameId kBlackFrame = -1;  // All zeros.

class FrameSource {
 public:
  virtual ~FrameSource() = default;

  // The frame's bytes: in the source's own memory, or decoded into `scratch`. Thread-safe.
  virtual const uint8_t* Read(FrameId id, std::span<uint8_t> scratch) const = 0;

  // A hint that this frame will soon be read.
  virtual void Prefetch(FrameId /*id*/) const {}

  void CopyTo(FrameId id, std::span<uint8_t> frame) const {
    std::memmove(frame.data(), Read(id, frame), frame.size());
  }

  // If not 0, an id always means the same bytes, and the ids in use at one time differ modulo this.
  // A device can then keep the frames in a ring, and fetch each once.
  virtual int64_t ring_frames() const { return 0; }
};

// A batch of states, as one id per frame.
struct Stacks {
  const FrameSource* source = nullptr;
  std::vector<FrameId> frames;

  // The states' frames, back to back.
  std::vector<uint8_t> Bytes(FrameShape shape) const;
};

// Frames that lie back to back in memory.
class PlainFrames final : public FrameSource {
 public:
  PlainFrames(std::span<const uint8_t> pixels, FrameShape shape) : pixels_(pixels), shape_(shape) {}

  const uint8_t* Read(FrameId id, std::span<uint8_t> /*scratch*/) const override {
    return &pixels_[id * shape_.bytes()];
  }

  Stacks All() const {
    Stacks stacks{this, std::vector<FrameId>(pixels_.size() / shape_.bytes())};
    for (size_t i = 0; i < stacks.frames.size(); ++i) stacks.frames[i] = static_cast<FrameId>(i);
    return stacks;
  }

 private:
  std::span<const uint8_t> pixels_;
  FrameShape shape_;
};

enum class EpisodeEnd : uint8_t {
  kNone,
  kTerminal,   // Nothing follows: the value from here on is 0.
  kTruncated,  // A time limit: play would have gone on, so the last state still has a value.
};

// One step of play, as the replay receives it.
struct Experience {
  std::vector<uint8_t> frame;  // The newest frame when the action was chosen.
  int action = 0;
  float reward = 0;
  EpisodeEnd end = EpisodeEnd::kNone;
  std::vector<uint8_t> final_frame;  // What the action led to. Only read after a truncation.
  bool discarded = false;  // The environment lost its episode, so this step never happened.
};

struct Transition {
  int action = 0;
  float reward = 0;    // The discounted sum over up to n steps.
  float discount = 0;  // Multiplies the next state's value; 0 after a terminal.
  float weight = 1;    // Multiplies its loss.
};

struct Batch {
  Stacks states;
  Stacks next_states;
  std::vector<Transition> transitions;
};

}  // namespace dqn
