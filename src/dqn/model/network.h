// The shape of a Q-network, apart from any back end.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "dqn/base/batch.h"
#include "dqn/base/options.h"
#include "dqn/base/random.h"
#include "dqn/model/head.h"
#include "dqn/model/input_stats.h"

namespace dqn {

enum class ConvPadding { kValid, kSame };
enum class WeightInit { kTorch, kXavier, kHe };

struct NetworkOptions {
  int stack_frames = 4;
  StackPadding stack_padding = StackPadding::kZeros;
  bool subtract_background = false;
  float pixel_max = 255;
  std::vector<int> conv_filters = {32, 64, 64};
  std::vector<int> conv_kernels = {8, 4, 3};
  std::vector<int> conv_strides = {4, 2, 1};
  std::vector<int> hidden = {512};
  bool dueling = false;
  bool dueling_streams = false;
  float conv_gradient_scale = 1;
  bool shared_bias = false;
  ConvPadding conv_padding = ConvPadding::kValid;
  WeightInit weight_init = WeightInit::kTorch;
  bool noisy = false;
  float noisy_sigma = 0.5f;
  bool noisy_evaluation = false;

  Readout readout = {};  // Not an option: the loss decides it.

  void Describe(Options& options);
};

struct Extent {
  int height = 0;
  int width = 0;

  int area() const { return height * width; }
  bool operator==(const Extent&) const = default;
};

DQN_HOST_DEVICE inline bool StreamsConnect(size_t in, size_t fan_in, int out, int second_stream) {
  return (in < fan_in / 2) == (out < second_stream);
}

// A convolution. A dense layer is one whose kernel covers its whole input. A ReLU follows every
// layer but the last.
struct Layer {
  std::string name;
  bool dense = false;
  Extent input;  // With its padding.
  Extent kernel;
  int stride = 1;
  int in_channels = 0;
  int out_channels = 0;
  size_t first_weight = 0;  // Its place among the network's parameters.

  Extent padding = {};  // Rows and columns of zeros. Half of them, rounded down, come first.
  float input_gradient_scale = 1;
  bool shared_bias = false;  // All biases stay equal.
  // If not 0, the layer is two streams: the outputs before this one read the first half of the
  // inputs, and the others the second half. The weights across stay 0.
  int second_stream = 0;
  // Inputs that follow the flattened grid: the stack's features, in the first dense layer.
  int features = 0;

  Extent output() const {
    return {(input.height - kernel.height) / stride + 1, (input.width - kernel.width) / stride + 1};
  }
  size_t grid_inputs() const { return static_cast<size_t>(in_channels) * kernel.area(); }
  size_t fan_in() const { return grid_inputs() + features; }
  size_t first_bias() const { return first_weight + fan_in() * out_channels; }
  size_t end() const { return first_bias() + out_channels; }

  bool Connects(size_t in, int out) const {
    return second_stream == 0 || StreamsConnect(in, fan_in(), out, second_stream);
  }
};

// One float per parameter, layer by layer: the weights in PyTorch's order, [out][in][y][x], and
// then the biases. The noisy layers' sigmas follow, in the same order. Files and tests use this
// layout; a back end may keep another inside.
using Parameters = std::vector<float>;

// Factorised noise (Fortunato et al. 2018): a weight is mu + sigma outputs[out] inputs[in], and a
// bias is mu + sigma outputs[out].
struct LayerNoise {
  std::vector<float> inputs;
  std::vector<float> outputs;
};
using Noise = std::vector<LayerNoise>;  // By layer; empty for those without.

struct Network {
  static constexpr size_t kMaxParameters = 200'000'000;

  // Throws an InputError if the layers do not fit the frames, or are beyond our limits.
  Network(const NetworkOptions& options, FrameShape frame, int actions);

  // Frames without pixels have no convolutions, whatever the options say.
  size_t first_dense_layer() const {
    return stack.frame.pixel_bytes() == 0 ? 0 : options.conv_filters.size();
  }
  // The noisy layers are those from here on: the dense ones, or none.
  size_t first_noisy_layer() const { return options.noisy ? first_dense_layer() : layers.size(); }
  // From a noisy layer's parameter to its sigma. Also the number of sigmas.
  size_t sigma_offset() const {
    return options.noisy ? layers.back().end() - layers[first_noisy_layer()].first_weight : 0;
  }
  size_t parameter_count() const { return layers.back().end() + sigma_offset(); }

  // Throws an InputError unless there is one value for each parameter.
  void RequireCount(const Parameters& values) const;

  // Multiplies the head's weights, and so every output, by `factor`.
  void ScaleOutputs(Parameters& parameters, float factor) const;

  Parameters InitialParameters(uint64_t seed) const;
  Noise DrawNoise(Random random) const;

  NetworkOptions options;
  StackShape stack;
  float pixel_scale;
  std::vector<Layer> layers;
  Head head;
};

}  // namespace dqn
