#include "dqn/env/area_resizer.h"

#include <algorithm>

namespace dqn {

// In units of 1 / (inputs x outputs) of the axis, input i spans [i, i + 1) x outputs and output o
// spans [o, o + 1) x inputs. A weight is the length of an overlap.
AreaResizer::Axis::Axis(int inputs, int outputs) {
  for (int o = 0; o < outputs; ++o) {
    taps = std::max(taps, ((o + 1) * inputs - 1) / outputs - o * inputs / outputs + 1);
  }
  for (int o = 0; o < outputs; ++o) {
    const int first = first_input.emplace_back(std::min(o * inputs / outputs, inputs - taps));
    for (int i = first; i < first + taps; ++i) {
      const int overlap =
          std::min((i + 1) * outputs, (o + 1) * inputs) - std::max(i * outputs, o * inputs);
      weights.push_back(static_cast<uint16_t>(std::max(overlap, 0)));
    }
  }
}

AreaResizer::AreaResizer(int from_height, int from_width, int height, int width, int crop_top,
                         int crop_bottom)
    : height_(height),
      crop_top_(crop_top),
      area_(static_cast<uint64_t>(from_height) * from_width),
      rows_(from_height, crop_top + height + crop_bottom),
      columns_(from_width, width),
      sums_(from_width) {}

void AreaResizer::Resize(const uint8_t* from, uint8_t* to) {
  for (int y = 0; y < height_; ++y) ResizeRow(from, y, to + y * columns_.first_input.size());
}

void AreaResizer::ResizeRow(const uint8_t* from, int y, uint8_t* __restrict row) {
  const size_t width = sums_.size();
  uint32_t* __restrict sums = sums_.data();
  std::fill_n(sums, width, 0);
  for (int tap = 0; tap < rows_.taps; ++tap) {
    const uint16_t weight = rows_.weights[(crop_top_ + y) * rows_.taps + tap];
    const uint8_t* source = from + (first_source_row(y) + tap) * width;
    for (size_t x = 0; x < width; ++x) sums[x] += static_cast<uint32_t>(weight * source[x]);
  }
  // Multiplying by this and shifting is an exact division for any sum that can occur.
  const uint64_t reciprocal = (uint64_t{1} << 56) / area_ + 1;
  const uint16_t* weight = columns_.weights.data();
  for (const int first : columns_.first_input) {
    uint64_t sum = area_ / 2;
    for (int tap = 0; tap < columns_.taps; ++tap) sum += uint64_t{*weight++} * sums[first + tap];
    *row++ = static_cast<uint8_t>(sum * reciprocal >> 56);
  }
}

}  // namespace dqn
