// How the CPU back end sees a network, and how it orders the parameters.
//
// The input is cut into cells: blocks of pixels, through all frames of the stack, that the first
// kernel never splits. A cell's pixels act as its channels, so an 8x8 kernel of stride 4 becomes a
// 2x2 kernel of stride 1 over 4x4 cells. From there on all layers are alike: each output reads one
// input row (a vector of channels) through each tap of the kernel. Features are cut into rows of
// the same length, and are further taps of the first dense layer.
#pragma once

#include <span>
#include <vector>

#include "dqn/model/network.h"

namespace dqn::cpu {

// Sums are spread over this many lanes whatever the width of the processor's vectors, so that all
// processors add in the same order. Every array's length is a multiple of it.
inline constexpr int kLanes = 16;

// Output channels are handled in chunks of 16, 32 or at most this many, which fit in registers.
inline constexpr int kMaxChunkWidth = 64;

constexpr int DivideUp(int count, int divisor) { return (count + divisor - 1) / divisor; }
constexpr int RoundUp(int count, int multiple) { return DivideUp(count, multiple) * multiple; }

constexpr int ChunkWidthFor(int channels) {
  return channels <= kLanes ? kLanes : channels <= 2 * kLanes ? 2 * kLanes : kMaxChunkWidth;
}

struct ChunkRange {
  int begin;
  int end;

  bool Has(int chunk) const { return begin <= chunk && chunk < end; }
};

// A layer's weights are tiles, [chunk][tap][input channel][channel in chunk]: the weights that one
// kernel call needs, small enough for the first-level cache. Channels added as padding stay 0.
struct PackedLayer {
  Extent input;  // In cells, for the first layer.
  Extent kernel;
  Extent output;
  int stride;
  int in_channels;
  int chunk_width;
  int chunks;
  size_t first_weight;
  // For each of an output's weights, in the plain order: its row among the tiles of a chunk.
  std::vector<size_t> rows;
  int first_slab;
  // By output chunk, the input chunks that it reads: all, but in a head of two streams.
  std::vector<ChunkRange> reads = {};
  int feature_taps = 0;  // The last ones. `input` and `kernel` are then one row, with them in it.

  int taps() const { return kernel.area(); }
  int tiles() const { return chunks * taps(); }
  int input_chunks() const { return DivideUp(in_channels, kMaxChunkWidth); }
  int slab(int chunk, int tap, int input_chunk) const {
    return first_slab + (chunk * taps() + tap) * input_chunks() + input_chunk;
  }
  int bias_slab(int chunk) const { return slab(chunks, 0, 0) + chunk; }
  int padded_channels() const { return chunks * chunk_width; }
  size_t tile_size() const { return static_cast<size_t>(in_channels) * chunk_width; }
  size_t tile(int index) const { return first_weight + index * tile_size(); }
  size_t weight(size_t in, int out) const {
    return tile(out / chunk_width * taps()) + rows[in] * chunk_width + out % chunk_width;
  }
  size_t first_bias() const { return tile(tiles()); }
  size_t end() const { return first_bias() + padded_channels(); }
};

// The rows of a tile that one chunk of the inputs reads, or one chunk's biases as a single row.
struct Slab {
  size_t first;
  int rows;  // 0 if it lies across two streams.
  int width;
  int layer;
  int first_input;  // Its first row, among all of its chunk's tiles. kBiases for biases.
  int first_output;

  static constexpr int kBiases = -1;
};

struct Layout {
  explicit Layout(Network plain);

  // As in Network.
  bool noisy(size_t layer) const { return layer >= network.first_noisy_layer(); }
  size_t sigma_offset() const {
    return network.options.noisy
               ? layers.back().end() - layers[network.first_noisy_layer()].first_weight
               : 0;
  }
  size_t size() const { return layers.back().end() + sigma_offset(); }

  void Pack(const Parameters& plain, float* packed) const;
  Parameters Unpack(const float* packed) const;

  Network network;
  Extent cell;       // A cell's channels are ordered [frame][plane][y][x].
  Extent cell_grid;  // The first layer's input, in cells.
  std::vector<PackedLayer> layers;
  std::vector<Slab> slabs;  // In the order of the parameters, without the sigmas.
};

}  // namespace dqn::cpu
