#include "dqn/backend/cpu/layout.h"

#include <algorithm>
#include <numeric>

namespace dqn::cpu {
namespace {

Extent CellOf(const Layer& first) {
  if (first.dense) return {1, std::max(first.input.width, 1)};
  const int side = std::gcd(first.kernel.width, first.stride);
  return {side, side};
}

Extent InCells(Extent pixels, Extent cell) {
  return {pixels.height / cell.height, pixels.width / cell.width};
}

std::vector<size_t> RowsOf(const Layer& plain, Extent cell) {
  std::vector<size_t> rows;
  const size_t cell_size = static_cast<size_t>(plain.in_channels) * cell.area();
  for (int in = 0; in < plain.in_channels; ++in) {
    for (int y = 0; y < plain.kernel.height; ++y) {
      for (int x = 0; x < plain.kernel.width; ++x) {
        const size_t tap = y / cell.height * (plain.kernel.width / cell.width) + x / cell.width;
        const size_t channel = (in * cell.height + y % cell.height) * cell.width + x % cell.width;
        rows.push_back(tap * cell_size + channel);
      }
    }
  }
  return rows;
}

void AddFeatureTaps(int features, PackedLayer& layer) {
  const int grid_taps = layer.taps();
  if (grid_taps == 0) layer.in_channels = features;
  layer.feature_taps = DivideUp(features, layer.in_channels);
  layer.input = layer.kernel = {1, grid_taps + layer.feature_taps};
  for (int i = 0; i < features; ++i) layer.rows.push_back(grid_taps * layer.in_channels + i);
}

void FindReadChunks(const Layer& plain, PackedLayer& layer) {
  layer.reads.assign(layer.chunks, {0, layer.input_chunks()});
  if (plain.second_stream == 0) return;
  std::ranges::fill(layer.reads, ChunkRange{layer.input_chunks(), 0});
  for (int out = 0; out < plain.out_channels; ++out) {
    ChunkRange& range = layer.reads[out / layer.chunk_width];
    for (size_t in = 0; in < plain.fan_in(); ++in) {
      if (!plain.Connects(in, out)) continue;
      const int chunk = static_cast<int>(layer.rows[in] % layer.in_channels / kMaxChunkWidth);
      range = {std::min(range.begin, chunk), std::max(range.end, chunk + 1)};
    }
  }
}

void AddSlabs(const PackedLayer& layer, int index, std::vector<Slab>& slabs) {
  const int width = layer.chunk_width;
  for (int tile = 0; tile < layer.tiles(); ++tile) {
    for (int row = 0; row < layer.in_channels; row += kMaxChunkWidth) {
      const bool read = layer.reads[tile / layer.taps()].Has(row / kMaxChunkWidth);
      slabs.push_back({layer.tile(tile) + static_cast<size_t>(row) * width,
                       read ? std::min(kMaxChunkWidth, layer.in_channels - row) : 0, width, index,
                       tile % layer.taps() * layer.in_channels + row, tile / layer.taps() * width});
    }
  }
  for (int out = 0; out < layer.padded_channels(); out += width) {
    slabs.push_back({layer.first_bias() + out, 1, width, index, Slab::kBiases, out});
  }
}

// Calls visit(plain index, packed index) for each parameter.
template <class Visit>
void ForEachParameter(const Layout& layout, Visit visit) {
  const auto visit_layer = [&](size_t l, size_t plain_offset, size_t packed_offset) {
    const Layer& plain = layout.network.layers[l];
    const PackedLayer& packed = layout.layers[l];
    size_t next = plain_offset + plain.first_weight;
    for (int out = 0; out < plain.out_channels; ++out) {
      for (size_t in = 0; in < packed.rows.size(); ++in) {
        visit(next++, packed_offset + packed.weight(in, out));
      }
      visit(plain_offset + plain.first_bias() + out, packed_offset + packed.first_bias() + out);
    }
  };
  for (size_t l = 0; l < layout.layers.size(); ++l) {
    visit_layer(l, 0, 0);
    if (layout.noisy(l)) visit_layer(l, layout.network.sigma_offset(), layout.sigma_offset());
  }
}

}  // namespace

Layout::Layout(Network plain)
    : network(std::move(plain)),
      cell(CellOf(network.layers[0])),
      cell_grid(InCells(network.layers[0].input, cell)) {
  for (const Layer& layer : network.layers) {
    const Extent unit = layers.empty() ? cell : Extent{1, 1};
    const int chunk_width = ChunkWidthFor(layer.out_channels);
    layers.push_back({.input = InCells(layer.input, unit),
                      .kernel = InCells(layer.kernel, unit),
                      .output = layer.output(),
                      .stride = layer.stride / unit.height,
                      .in_channels = layer.in_channels * unit.area(),
                      .chunk_width = chunk_width,
                      .chunks = DivideUp(layer.out_channels, chunk_width),
                      .first_weight = layers.empty() ? 0 : layers.back().end(),
                      .rows = RowsOf(layer, unit),
                      .first_slab = static_cast<int>(slabs.size())});
    if (layer.features > 0) AddFeatureTaps(layer.features, layers.back());
    FindReadChunks(layer, layers.back());
    AddSlabs(layers.back(), static_cast<int>(layers.size()) - 1, slabs);
  }
}

void Layout::Pack(const Parameters& plain, float* packed) const {
  network.RequireCount(plain);
  ForEachParameter(*this, [&](size_t from, size_t to) { packed[to] = plain[from]; });
}

Parameters Layout::Unpack(const float* packed) const {
  Parameters plain(network.parameter_count());
  ForEachParameter(*this, [&](size_t to, size_t from) { plain[to] = packed[from]; });
  return plain;
}

}  // namespace dqn::cpu
