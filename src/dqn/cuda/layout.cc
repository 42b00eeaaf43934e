#include "dqn/cuda/layout.h"

namespace dqn::cuda {
namespace {

// Calls visit(plain index, packed index) for each parameter.
template <class Visit>
void ForEachParameter(const Layout& layout, const Visit& visit) {
  for (size_t l = 0; l < layout.layers.size(); ++l) {
    const Layer& plain = layout.network.layers[l];
    const LayerShape& shape = layout.layers[l];
    const auto both = [&](size_t from, int out, int column) {
      const size_t to = shape.first_weight + out * shape.columns + column;
      visit(from, to);
      if (layout.noisy(l)) visit(from + layout.network.sigma_offset(), to + layout.sigma_offset);
    };
    for (int out = 0; out < shape.out_channels; ++out) {
      for (size_t in = 0; in < plain.fan_in(); ++in) {
        both(plain.first_weight + out * plain.fan_in() + in, out, shape.ColumnOf(in));
      }
      both(plain.first_bias() + out, out, shape.bias_column);
    }
  }
}

}  // namespace

int LayerShape::ColumnOf(size_t plain_input) const {
  const int in = static_cast<int>(plain_input);
  const int taps = kernel_height * kernel_width;
  return reads_pixels || in >= grid_columns ? in : in % taps * channels + in / taps;
}

Layout::Layout(Network plain) : network(std::move(plain)) {
  for (const Layer& layer : network.layers) {
    const int fan_in = static_cast<int>(layer.fan_in());
    // So that long rows cut into even parts. The first layer has outputs enough to need none.
    const int multiple = fan_in < 256 ? 4 : layer.dense ? 64 : layers.empty() ? 4 : 32;
    layers.push_back({.reads_pixels = layers.empty(),
                      .height = layer.input.height - layer.padding.height,
                      .width = layer.input.width - layer.padding.width,
                      .channels = layer.in_channels,
                      .pad_top = layer.padding.height / 2,
                      .pad_left = layer.padding.width / 2,
                      .kernel_height = layer.kernel.height,
                      .kernel_width = layer.kernel.width,
                      .stride = layer.stride,
                      .out_height = layer.output().height,
                      .out_width = layer.output().width,
                      .out_channels = layer.out_channels,
                      .grid_columns = static_cast<int>(layer.grid_inputs()),
                      .bias_column = fan_in,
                      .columns = (fan_in / multiple + 1) * multiple,
                      .first_weight = size,
                      .first_noise = noise_size});
    size += layers.back().weights();
    if (!noisy(layers.size() - 1)) continue;
    sigma_offset += layers.back().weights();
    noise_size += layers.back().columns + layer.out_channels;
  }
  size += sigma_offset;
}

std::vector<float> Layout::Pack(const Parameters& plain) const {
  network.RequireCount(plain);
  std::vector<float> packed(size);
  ForEachParameter(*this, [&](size_t from, size_t to) { packed[to] = plain[from]; });
  return packed;
}

Parameters Layout::Unpack(const std::vector<float>& packed) const {
  Parameters plain(network.parameter_count());
  ForEachParameter(*this, [&](size_t to, size_t from) { plain[to] = packed[from]; });
  return plain;
}

std::vector<float> Layout::PackNoise(const Noise& noise) const {
  std::vector<float> packed(noise_size);
  for (size_t l = network.first_noisy_layer(); l < layers.size(); ++l) {
    const LayerShape& shape = layers[l];
    float* factors = &packed[shape.first_noise];
    for (size_t in = 0; in < noise[l].inputs.size(); ++in) {
      factors[shape.ColumnOf(in)] = noise[l].inputs[in];
    }
    factors[shape.bias_column] = 1;
    std::ranges::copy(noise[l].outputs, factors + shape.columns);
  }
  return packed;
}

}  // namespace dqn::cuda
