#include "dqn/atari/screen_reducer.h"

#include <algorithm>
#include <cstring>

namespace dqn::atari {

ScreenReducer::ScreenReducer(int screen_height, const GreyPalette& palette, FrameShape frame,
                             int crop_top, int crop_bottom)
    : palette_(palette),
      shape_(frame),
      resizer_(screen_height, kScreenWidth, frame.height, frame.width, crop_top, crop_bottom),
      first_(static_cast<size_t>(screen_height) * kScreenWidth),
      second_(first_.size()),
      grey_(first_.size(), palette[0]),
      frame_(frame.bytes(), palette[0]),
      changed_(screen_height) {}

void ScreenReducer::Reduce(const uint8_t* first, const uint8_t* second, std::span<uint8_t> frame) {
  for (int y = 0; y < std::ssize(changed_); ++y) changed_[y] = UpdateGreyRow(y, first, second);
  for (int y = 0; y < shape_.height; ++y) {
    const auto sources = changed_.begin() + resizer_.first_source_row(y);
    const auto end = sources + resizer_.source_rows();
    if (std::find(sources, end, true) == end) continue;
    resizer_.ResizeRow(grey_.data(), y, &frame_[static_cast<size_t>(y) * shape_.width]);
  }
  std::ranges::copy(frame_, frame.begin());
}

bool ScreenReducer::UpdateGreyRow(int y, const uint8_t* first, const uint8_t* second) {
  constexpr int kRun = 16;
  bool changed = false;
  for (int at = y * kScreenWidth; at < (y + 1) * kScreenWidth; at += kRun) {
    if (std::memcmp(first + at, &first_[at], kRun) == 0 &&
        std::memcmp(second + at, &second_[at], kRun) == 0) {
      continue;
    }
    changed = true;
    std::memcpy(&first_[at], first + at, kRun);
    std::memcpy(&second_[at], second + at, kRun);
    uint8_t* grey = &grey_[at];
    for (int i = 0; i < kRun; ++i) {
      grey[i] = std::max(palette_[first[at + i]], palette_[second[at + i]]);
    }
  }
  return changed;
}

}  // namespace dqn::atari
