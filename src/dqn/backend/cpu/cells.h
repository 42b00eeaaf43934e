#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "dqn/backend/cpu/distinct.h"
#include "dqn/backend/cpu/layout.h"
#include "dqn/backend/cpu/windows.h"

namespace dqn::cpu {

// Reorders a background frame for Cells::Add: [position][cell channel]. Empty gives zeros.
std::vector<uint8_t> BackgroundCells(const Layout& layout, std::span<const uint8_t> background);

// Cuts a batch of states into cells, and gives equal cells one id. The background is subtracted
// first, so a sprite is the same cell wherever it stands out equally.
class Cells {
 public:
  explicit Cells(const Layout& layout);

  void Clear(int states);

  // `frames` must stay valid until the next state has been added too.
  void Add(int state, std::span<const uint8_t* const> frames, const uint8_t* background_cells);

  // [state][y][x]
  const std::vector<int32_t>& ids() const { return ids_; }

  // Each distinct cell's pixels minus the background, padded with zeros to a multiple of kLanes.
  const Distinct<int16_t>& distinct() const { return distinct_; }

 private:
  void Identify(int state, const uint8_t* background_cells);

  const Layout& layout_;
  Windows windows_;
  std::vector<int32_t> ids_;
  Distinct<int16_t> distinct_;

  std::vector<uint8_t> padded_;  // Room for two states' planes.
  std::vector<const uint8_t*> planes_, previous_planes_;
  std::vector<uint8_t> pixels_;  // Of the cells that changed.
};

}  // namespace dqn::cpu
