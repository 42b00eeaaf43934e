#include "dqn/backend/cpu/noisy_weights.h"

namespace dqn::cpu {

void NoisyWeights::SetNoise(const Layout& layout, const Noise& noise) {
  values_.Reserve(layout.layers.back().end());
  packed_ = noise;
  for (size_t l = layout.network.first_noisy_layer(); l < layout.layers.size(); ++l) {
    const PackedLayer& shape = layout.layers[l];
    packed_[l].inputs.assign(static_cast<size_t>(shape.taps()) * shape.in_channels, 0);
    for (size_t in = 0; in < shape.rows.size(); ++in) {
      packed_[l].inputs[shape.rows[in]] = noise[l].inputs[in];
    }
    packed_[l].outputs.resize(shape.padded_channels());
  }
}

TileNoise NoisyWeights::On(const Slab& slab) const {
  static constexpr float kOne = 1;
  const LayerNoise& noise = packed_[slab.layer];
  return {{slab.first_input == Slab::kBiases ? &kOne : &noise.inputs[slab.first_input],
           static_cast<size_t>(slab.rows)},
          std::span(noise.outputs).subspan(slab.first_output, slab.width)};
}

}  // namespace dqn::cpu
