#pragma once

#include <map>
#include <vector>

#include "dqn/cuda/outbox.h"

namespace dqn::cuda {

// Keeps frames on the device, so that each crosses the bus once: the first time it is needed.
class FrameCache {
 public:
  FrameCache(Device& device, size_t frame_bytes);

  void Keep(const FrameSource& source);

  // Posts what is missing, and writes each frame's address on the device. The frames of a source
  // that is not kept go to `loose`, which needs room for all.
  void Bring(const Stacks& stacks, Word* loose, Outbox& outbox, const uint8_t** addresses);

  size_t frame_words() const { return WordsFor(frame_bytes_); }

 private:
  struct Ring {
    Memory<Word> frames;
    std::vector<FrameId> ids;  // Of the frame in each place.
  };

  Device& device_;
  size_t frame_bytes_;
  Memory<uint8_t> black_frame_;
  std::map<const FrameSource*, Ring> rings_;
};

}  // namespace dqn::cuda
