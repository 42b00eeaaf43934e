#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "dqn/base/archive.h"
#include "dqn/base/batch.h"

namespace dqn {

// One environment's frames, losslessly compressed, and numbered from 0 as they arrive.
//
// Frames go in blocks. A block's first frame is kept raw, and is the LZ4 dictionary for the others,
// so any frame is one decode away. Frames of a few features are not worth compressing.
class FrameStore {
 public:
  static constexpr int kBlockFrames = 64;

  explicit FrameStore(FrameShape shape) : frame_bytes_(static_cast<int>(shape.bytes())) {}

  int64_t begin() const { return first_block_ * kBlockFrames; }
  int64_t end() const { return end_; }
  int64_t bytes() const { return bytes_; }

  void Append(std::span<const uint8_t> frame);

  // Frees the blocks that lie wholly before this frame.
  void DropBefore(int64_t index);

  // As in FrameSource.
  const uint8_t* Read(int64_t index, std::span<uint8_t> scratch) const;
  void Prefetch(int64_t index) const;

  void State(Archive& archive);

 private:
  struct Block {
    std::vector<char> data;
    std::vector<int32_t> ends;  // Of each frame in `data`.

    int64_t bytes() const { return std::ssize(data) + std::ssize(ends) * int64_t{sizeof(int32_t)}; }
  };

  bool raw() const { return frame_bytes_ <= 128; }
  void CheckLoaded(const Block& block, int64_t frames) const;

  int frame_bytes_;
  std::deque<Block> blocks_;
  int64_t first_block_ = 0;
  int64_t end_ = 0;
  int64_t bytes_ = 0;
  std::vector<char> scratch_;
};

}  // namespace dqn
