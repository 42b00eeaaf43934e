#pragma once

#include <vector>

#include "dqn/backend/cpu/buffer.h"
#include "dqn/backend/cpu/kernels.h"
#include "dqn/backend/cpu/layout.h"

namespace dqn::cpu {

// One network's noisy layers under one draw of noise. Working the weights out once lets every pass
// treat them as plain ones.
class NoisyWeights {
 public:
  // Reorders the noise as the tiles are ordered.
  void SetNoise(const Layout& layout, const Noise& noise);

  TileNoise On(const Slab& slab) const;

  // Indexed as the parameters are. Only the noisy layers' part is filled.
  float* values() { return values_.data(); }

 private:
  Noise packed_;
  Buffer<float> values_;
};

}  // namespace dqn::cpu
