#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "dqn/model/network.h"

namespace dqn::cpu {

// A grid of windows over a state's planes: cells over pixels, or a kernel's places over ids.
//
// Most windows equal the one at the same place in the previous state. Comparing whole rows finds
// those far faster than gathering and hashing each would.
class Windows {
 public:
  using Planes = std::span<const uint8_t* const>;

  // Widths are in bytes.
  struct Shape {
    Extent grid;
    Extent window;
    Extent stride;
    int plane_width;
  };

  explicit Windows(const Shape& shape);

  // The places of those that differ from `previous`, which is empty for the first state.
  std::span<const int32_t> FindChanged(Planes planes, Planes previous);

  // Copies each one that was found, as [plane][y][x], to every `spacing_bytes` from `to`.
  void CopyChanged(Planes planes, void* to, size_t spacing_bytes);

 private:
  void ListLines(Planes planes, std::vector<const uint8_t*>& lines) const;
  void CompareRow(size_t first_byte);

  Shape shape_;
  std::vector<int> corners_;  // By place.
  std::vector<int32_t> places_;
  size_t changed_count_ = 0;
  std::vector<const uint8_t*> lines_, previous_lines_;  // The first window's.
  std::vector<uint8_t> differences_;                    // By column, in one row of windows.
};

}  // namespace dqn::cpu
