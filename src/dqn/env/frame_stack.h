#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "dqn/base/batch.h"

namespace dqn {

// The state of one episode in play: its last few frames, oldest first.
class FrameStack {
 public:
  explicit FrameStack(StackShape shape) : shape_(shape), pixels_(shape.bytes()) {}

  std::span<const uint8_t> pixels() const { return pixels_; }
  const uint8_t* mask() const {
    return shape_.frame.Mask(pixels().last(shape_.frame.bytes()).data());
  }
  std::span<const uint8_t> newest() const { return pixels().last(shape_.frame.bytes()); }
  std::span<uint8_t> newest() { return std::span(pixels_).last(shape_.frame.bytes()); }

  // Drops the oldest frame. Returns the place for the new one.
  std::span<uint8_t> Advance() {
    std::shift_left(pixels_.begin(), pixels_.end(), std::ssize(newest()));
    return newest();
  }

  // Makes the newest frame the first of an episode.
  void Restart() {
    for (uint8_t* older = pixels_.data(); older != newest().data(); older += newest().size()) {
      if (shape_.padding == StackPadding::kRepeat) {
        std::copy_n(newest().data(), newest().size(), older);
      } else {
        std::fill_n(older, newest().size(), 0);
      }
    }
  }

 private:
  StackShape shape_;
  std::vector<uint8_t> pixels_;
};

}  // namespace dqn
