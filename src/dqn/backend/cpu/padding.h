#pragma once

#include <algorithm>

#include "dqn/model/network.h"

namespace dqn::cpu {

// Copies one grid of a layer's inputs, pixels or ids, into `padded`. The margins are left as they
// are.
template <class T>
void CopyInsidePadding(const Layer& layer, const T* grid, T* padded) {
  const int width = layer.input.width - layer.padding.width;
  padded += layer.padding.height / 2 * layer.input.width + layer.padding.width / 2;
  for (int y = 0; y < layer.input.height - layer.padding.height; ++y) {
    std::copy_n(grid + y * width, width, padded + y * layer.input.width);
  }
}

}  // namespace dqn::cpu
