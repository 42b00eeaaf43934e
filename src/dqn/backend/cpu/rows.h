// A layer's distinct inputs or outputs, one row of channels for each.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "dqn/backend/cpu/buffer.h"
#include "dqn/backend/cpu/layout.h"

namespace dqn::cpu {

// Stored [chunk][row][channel in chunk].
struct Rows {
  Rows() = default;
  Rows(Buffer<float>& memory, int count, int channels)
      : rows(count), chunk_width(ChunkWidthFor(channels)), chunks(DivideUp(channels, chunk_width)) {
    values = memory.Reserve(static_cast<size_t>(chunks) * rows * chunk_width);
  }

  size_t index(int chunk, int row) const { return static_cast<size_t>(chunk) * rows + row; }
  float* at(int chunk, int row) const { return values + index(chunk, row) * chunk_width; }
  float& channel(int row, uint32_t which) const {
    // There are several chunks only at the greatest width, so the divisor can be a constant.
    return at(static_cast<int>(which / kMaxChunkWidth), row)[which % kMaxChunkWidth];
  }

  float* values = nullptr;
  int rows = 0;
  int chunk_width = 0;
  int chunks = 0;
};

// A bit for each channel of a chunk, set if its value is not 0.
using LiveBits = uint64_t;
static_assert(sizeof(LiveBits) * 8 == kMaxChunkWidth);

constexpr LiveBits FirstBits(int count) {
  return count == 0 ? 0 : ~LiveBits{0} >> (kMaxChunkWidth - count);
}

// For looping over the places of the set bits, lowest first.
struct EachBit {
  LiveBits bits;

  EachBit begin() const { return *this; }
  static EachBit end() { return {0}; }
  bool operator==(const EachBit&) const = default;
  size_t operator*() const { return std::countr_zero(bits); }
  void operator++() { bits &= bits - 1; }
};

// Rows that know where their zeros are. Channels added as padding are never live: once an input is
// infinite they are NaN, and the next layer has no weights for them.
struct InputRows : Rows {
  InputRows() = default;
  InputRows(Buffer<float>& memory, Buffer<LiveBits>& bit_memory, int count, int real_channels)
      : Rows(memory, count, real_channels),
        bits(bit_memory.Reserve(index(chunks, 0))),
        channels(real_channels) {}

  LiveBits& live(int chunk, int row) const { return bits[index(chunk, row)]; }
  int channels_in(int chunk) const { return std::min(chunk_width, channels - chunk * chunk_width); }

  void Clear(int row) const {
    for (int chunk = 0; chunk < chunks; ++chunk) {
      std::fill_n(at(chunk, row), chunk_width, 0.0f);
      live(chunk, row) = 0;
    }
  }

  LiveBits* bits = nullptr;
  int channels = 0;
};

}  // namespace dqn::cpu
