#include "dqn/backend/cpu/cells.h"

#include <algorithm>

#include "dqn/backend/cpu/padding.h"

namespace dqn::cpu {
namespace {

int PaddedCellSize(const Layout& layout) { return RoundUp(layout.layers[0].in_channels, kLanes); }

void Subtract(const uint8_t* __restrict pixels, const uint8_t* __restrict background, int count,
              int16_t* __restrict difference) {
  for (int i = 0; i < count; ++i) difference[i] = static_cast<int16_t>(pixels[i] - background[i]);
}

}  // namespace

std::vector<uint8_t> BackgroundCells(const Layout& layout, std::span<const uint8_t> background) {
  const Extent cell = layout.cell;
  const Extent grid = layout.cell_grid;
  const size_t cell_size = PaddedCellSize(layout);
  std::vector<uint8_t> cells(grid.area() * cell_size);
  if (background.empty()) return cells;
  const Layer& first = layout.network.layers[0];
  const FrameShape frame = layout.network.stack.frame;
  std::vector<uint8_t> padded(first.input.area());
  for (int plane = 0; plane < first.in_channels; ++plane) {
    CopyInsidePadding(first, &background[plane % frame.planes * frame.plane_bytes()],
                      padded.data());
    for (int position = 0; position < grid.area(); ++position) {
      for (int i = 0; i < cell.area(); ++i) {
        const int y = position / grid.width * cell.height + i / cell.width;
        const int x = position % grid.width * cell.width + i % cell.width;
        cells[position * cell_size + plane * cell.area() + i] = padded[y * first.input.width + x];
      }
    }
  }
  return cells;
}

Cells::Cells(const Layout& layout)
    : layout_(layout),
      windows_({layout.cell_grid, layout.cell, layout.cell, layout.network.layers[0].input.width}),
      planes_(layout.network.layers[0].in_channels),
      previous_planes_(planes_),
      pixels_(static_cast<size_t>(layout.cell_grid.area()) * PaddedCellSize(layout)) {
  const Layer& first = layout.network.layers[0];
  if (first.padding != Extent()) padded_.resize(2 * planes_.size() * first.input.area());
}

void Cells::Clear(int states) {
  ids_.resize(static_cast<size_t>(states) * layout_.cell_grid.area());
  distinct_.Clear(PaddedCellSize(layout_), ids_.size());
}

void Cells::Add(int state, std::span<const uint8_t* const> frames,
                const uint8_t* background_cells) {
  if (ids_.empty()) return;
  const Layer& first = layout_.network.layers[0];
  const FrameShape frame = layout_.network.stack.frame;
  std::swap(planes_, previous_planes_);
  for (size_t p = 0; p < planes_.size(); ++p) {
    planes_[p] = frames[p / frame.planes] + p % frame.planes * frame.plane_bytes();
    if (padded_.empty()) continue;
    uint8_t* padded = &padded_[(state % 2 * planes_.size() + p) * first.input.area()];
    CopyInsidePadding(first, planes_[p], padded);
    planes_[p] = padded;
  }
  Identify(state, background_cells);
}

void Cells::Identify(int state, const uint8_t* background_cells) {
  const size_t area = layout_.cell_grid.area();
  const int cell_size = distinct_.key_length();
  int32_t* ids = &ids_[state * area];
  if (state > 0) std::copy_n(ids - area, area, ids);
  const std::span<const int32_t> places =
      windows_.FindChanged(planes_, state > 0 ? previous_planes_ : Windows::Planes());
  windows_.CopyChanged(planes_, pixels_.data(), cell_size);
  WithCommonSize<64>(cell_size, [&](auto size) {
    const uint8_t* pixels = pixels_.data();
    int16_t* keys = distinct_.candidates();
    for (size_t i = 0; i < places.size(); ++i) {
      Subtract(pixels + i * size, background_cells + places[i] * size, size, keys + i * size);
    }
  });
  distinct_.Identify(places, ids);
}

}  // namespace dqn::cpu
