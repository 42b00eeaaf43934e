#pragma once

#include <cstdint>
#include <vector>

namespace dqn {

// Resizes a plane of bytes: each new pixel is the mean of the area that it covers. The sums are
// whole numbers, so every processor gives the same result.
class AreaResizer {
 public:
  // The plane is resized to `height` plus the rows that are then cropped.
  AreaResizer(int from_height, int from_width, int height, int width, int crop_top,
              int crop_bottom);

  void Resize(const uint8_t* from, uint8_t* to);

  // One row of the result, and the rows of `from` that it reads.
  void ResizeRow(const uint8_t* from, int y, uint8_t* row);
  int first_source_row(int y) const { return rows_.first_input[crop_top_ + y]; }
  int source_rows() const { return rows_.taps; }

 private:
  // Each output pixel along one axis is a weighted sum of `taps` adjacent input pixels.
  struct Axis {
    Axis(int inputs, int outputs);

    int taps = 0;
    std::vector<int> first_input;   // [output]
    std::vector<uint16_t> weights;  // [output][tap]; each output's add up to `inputs`.
  };

  int height_;
  int crop_top_;
  uint64_t area_;
  Axis rows_, columns_;
  std::vector<uint32_t> sums_;  // By source column.
};

}  // namespace dqn
