// The CPU back end's slow twin: every product, one state at a time, in double precision.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "dqn/model/network.h"

namespace dqn {

class PlainNetwork {
 public:
  using Values = std::vector<double>;  // [channel][y][x]

  PlainNetwork(Network network, Parameters weights)
      : network_(std::move(network)), weights_(std::move(weights)) {}

  Values Forward(std::span<const uint8_t> state, const InputStats& stats) {
    const FrameShape shape = network_.stack.frame;
    inputs_.assign(1, {});
    Values features;
    for (const uint8_t* frame = state.data(); frame != state.data() + state.size();
         frame += shape.bytes()) {
      for (size_t i = 0; i < shape.pixel_bytes(); ++i) {
        const int base = stats.background.empty() ? 0 : stats.background[i];
        inputs_[0].push_back((frame[i] - base) * double{network_.pixel_scale});
      }
      for (int i = 0; i < shape.features; ++i) {
        features.push_back((double{shape.Feature(frame, i)} - stats.feature_mean[i]) *
                           stats.feature_scale[i]);
      }
    }
    for (const Layer& layer : network_.layers) {
      if (layer.features > 0) {
        inputs_.back().insert(inputs_.back().end(), features.begin(), features.end());
      }
      const int area = layer.output().area();
      Values output(static_cast<size_t>(layer.out_channels) * area);
      for (size_t o = 0; o < output.size(); ++o) {
        output[o] = weights_[layer.first_bias() + o / area];
      }
      ForEachProduct(layer, [&](size_t i, size_t w, size_t o) {
        output[o] += inputs_.back()[i] * weights_[w];
      });
      if (&layer == &network_.layers.back()) return output;
      for (double& value : output) value = std::max(value, 0.0);
      inputs_.push_back(output);
    }
    return {};
  }

  // Adds the last Forward's share to `gradient`.
  void Backward(Values d_output, Values& gradient) const {
    for (size_t l = network_.layers.size(); l-- > 0;) {
      const Layer& layer = network_.layers[l];
      const Values& input = inputs_[l];
      Values d_input(input.size());
      for (size_t o = 0; o < d_output.size(); ++o) {
        gradient[layer.first_bias() + o / layer.output().area()] += d_output[o];
      }
      ForEachProduct(layer, [&](size_t i, size_t w, size_t o) {
        gradient[w] += input[i] * d_output[o];
        if (input[i] > 0) d_input[i] += weights_[w] * d_output[o];
      });
      d_output.assign(d_input.begin(), d_input.end() - layer.features);
    }
  }

 private:
  // Calls visit(input, weight, output).
  template <class Visit>
  static void ForEachProduct(const Layer& layer, Visit visit) {
    const Extent out = layer.output();
    for (int o = 0; o < layer.out_channels * out.area(); ++o) {
      const int top = o % out.area() / out.width * layer.stride;
      const int left = o % out.width * layer.stride;
      size_t weight = layer.first_weight + o / out.area() * layer.fan_in();
      for (int channel = 0; channel < layer.in_channels; ++channel) {
        for (int y = top; y < top + layer.kernel.height; ++y) {
          for (int x = left; x < left + layer.kernel.width; ++x) {
            visit((channel * layer.input.height + y) * layer.input.width + x, weight++, o);
          }
        }
      }
      for (int i = 0; i < layer.features; ++i) visit(layer.grid_inputs() + i, weight++, o);
    }
  }

  Network network_;
  Parameters weights_;
  std::vector<Values> inputs_;  // By layer.
};

}  // namespace dqn
