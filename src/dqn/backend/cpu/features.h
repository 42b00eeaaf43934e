#pragma once

#include <span>
#include <vector>

#include "dqn/backend/cpu/rows.h"
#include "dqn/model/input_stats.h"

namespace dqn::cpu {

// A batch's standardised features, in rows as long as the first dense layer's other inputs.
class Features {
 public:
  void Clear(int rows_per_state, int row_length) {
    state_length_ = static_cast<size_t>(rows_per_state) * row_length;
    row_length_ = row_length;
    values_.clear();
  }

  void Add(FrameShape shape, std::span<const uint8_t* const> frames, const InputStats& stats) {
    size_t at = values_.size();
    values_.resize(at + state_length_);
    for (const uint8_t* frame : frames) {
      for (int i = 0; i < shape.features; ++i) {
        values_[at++] = (shape.Feature(frame, i) - stats.feature_mean[i]) * stats.feature_scale[i];
      }
    }
  }

  int rows() const { return static_cast<int>(values_.size() / row_length_); }

  // Writes them as the rows from `row` on.
  void CopyTo(const InputRows& inputs, int row) const {
    for (size_t first = 0; first < values_.size(); first += row_length_, ++row) {
      for (int chunk = 0; chunk < inputs.chunks; ++chunk) {
        const float* from = &values_[first + static_cast<size_t>(chunk) * inputs.chunk_width];
        const int count = inputs.channels_in(chunk);
        float* to = inputs.at(chunk, row);
        std::fill(std::copy_n(from, count, to), to + inputs.chunk_width, 0.0f);
        LiveBits live = 0;
        for (int i = count; i-- > 0;) live = 2 * live + (from[i] != 0 ? 1 : 0);
        inputs.live(chunk, row) = live;
      }
    }
  }

 private:
  size_t state_length_ = 0;
  int row_length_ = 1;
  std::vector<float> values_;
};

}  // namespace dqn::cpu
