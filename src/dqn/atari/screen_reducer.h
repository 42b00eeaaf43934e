#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "dqn/base/batch.h"
#include "dqn/env/area_resizer.h"

namespace dqn::atari {

using GreyPalette = std::array<uint8_t, 256>;

// Turns two screens of palette indices into a frame: grey, the brighter of each pixel pair, an area
// resize and a crop.
//
// Little changes from one step to the next, so it redoes only the rows that did.
class ScreenReducer {
 public:
  static constexpr int kScreenWidth = 160;

  // The screen is resized to `frame` plus the rows that are then cropped.
  ScreenReducer(int screen_height, const GreyPalette& palette, FrameShape frame, int crop_top,
                int crop_bottom);

  void Reduce(const uint8_t* first, const uint8_t* second, std::span<uint8_t> frame);

 private:
  bool UpdateGreyRow(int y, const uint8_t* first, const uint8_t* second);

  GreyPalette palette_;
  FrameShape shape_;
  AreaResizer resizer_;
  // What the last call saw and made.
  std::vector<uint8_t> first_, second_, grey_, frame_;
  std::vector<uint8_t> changed_;  // By screen row.
};

}  // namespace dqn::atari
