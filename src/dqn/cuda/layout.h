// How the CUDA back end orders the parameters.
//
// Every layer is one matrix product. Its input is unfolded into a row for each output position,
// which ends with a 1, so that the biases are one more column of the weights.
#pragma once

#include <vector>

#include "dqn/cuda/divisor.h"
#include "dqn/model/network.h"

namespace dqn::cuda {

// Plain data, for kernels. The weights are [output channel][column].
struct LayerShape {
  bool reads_pixels;  // Its columns are then in PyTorch's order, and otherwise [y][x][channel].
  Divisor height, width, channels;  // Of the input, without padding.
  int pad_top, pad_left;
  Divisor kernel_height, kernel_width, stride;
  Divisor out_height, out_width;
  int out_channels;
  int grid_columns;  // The features follow,
  int bias_column;   // and then the bias,
  Divisor columns;   // and then zeros, which keep the rows aligned.
  int first_weight;
  int first_noise;  // A factor for each column, and then for each output channel.

  DQN_HOST_DEVICE int out_area() const { return out_height * out_width; }
  int weights() const { return out_channels * columns; }
  // Whether each four columns of the grid are four neighbours in the input.
  bool reads_in_fours() const { return (reads_pixels ? kernel_width : channels) % 4 == 0; }
  int ColumnOf(size_t plain_input) const;
};

struct Layout {
  explicit Layout(Network plain);

  bool noisy(size_t layer) const { return layer >= network.first_noisy_layer(); }

  std::vector<float> Pack(const Parameters& plain) const;
  Parameters Unpack(const std::vector<float>& packed) const;
  std::vector<float> PackNoise(const Noise& noise) const;

  Network network;
  std::vector<LayerShape> layers;
  int sigma_offset = 0;  // As in Network.
  int size = 0;
  int noise_size = 0;
};

}  // namespace dqn::cuda
