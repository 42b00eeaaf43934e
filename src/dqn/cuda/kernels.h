// All that the CUDA back end computes, apart from matrix products. A kernel is a function of one
// index, and no two indices write the same place, so the order cannot matter, and a plain loop on
// the host runs the same code.
#pragma once

#include <variant>

#include "dqn/cuda/layout.h"
#include "dqn/model/objective.h"
#include "dqn/model/optimizer.h"

namespace dqn::cuda {

// The most that a thread can move at once.
struct alignas(16) Word {
  uint8_t bytes[16];
};
inline size_t WordsFor(size_t bytes) { return (bytes + sizeof(Word) - 1) / sizeof(Word); }

// Aligned, so that one instruction moves it.
template <int kCount>
struct alignas(kCount * sizeof(float)) Floats {
  float values[kCount];
};

// A batch of states, on the device.
struct States {
  const uint8_t* const* frames;  // [state][frame]
  StackShape stack;
  Divisor planes;
  float pixel_scale;
  const uint8_t* background;
  const float* feature_mean;
  const float* feature_scale;

  // From x on. Those beyond the frame's sides are 0.
  template <int kCount>
  DQN_HOST_DEVICE Floats<kCount> Pixels(int state, int channel, int y, int x) const {
    const int row = (channel % planes * stack.frame.height + y) * stack.frame.width;
    const uint8_t* frame = frames[state * stack.frames + channel / planes];
    Floats<kCount> pixels{};
    for (int i = 0; i < kCount; ++i, ++x) {
      if (x < 0 || x >= stack.frame.width) continue;
      pixels.values[i] = static_cast<float>(frame[row + x] - background[row + x]) * pixel_scale;
    }
    return pixels;
  }
  DQN_HOST_DEVICE float Feature(int state, int index) const {
    const int i = index % stack.frame.features;
    const uint8_t* frame = frames[state * stack.frames + index / stack.frame.features];
    return (stack.frame.Feature(frame, i) - feature_mean[i]) * feature_scale[i];
  }
  DQN_HOST_DEVICE const uint8_t* Mask(int state) const {
    if (stack.frame.mask_bytes == 0) return nullptr;
    return stack.frame.Mask(frames[(state + 1) * stack.frames - 1]);
  }
};

struct Parcel {
  Word* to;
  const Word* from;
  int words;
};

// By parcel and carrier: copies from the host's pinned memory.
struct Deliver {
  static constexpr int kCarriers = 512;
  const Parcel* parcels;

  DQN_HOST_DEVICE void operator()(int i) const {
    const Parcel parcel = parcels[i / kCarriers];
    for (int at = i % kCarriers; at < parcel.words; at += kCarriers) {
      parcel.to[at] = parcel.from[at];
    }
  }
};

// By run of `unfolded`, [state][y][x][column]: what the output there multiplies those columns by.
// A run is 4 columns if the layer reads in fours, and otherwise 1.
template <int kRun>
struct Unfold {
  using Run = Floats<kRun>;
  LayerShape layer;
  States states;
  const float* below;  // The last layer's outputs before the ReLU, [state][y][x][channel].
  float* unfolded;

  DQN_HOST_DEVICE void operator()(int i) const {
    const int row = i * kRun / layer.columns;
    const int column = i * kRun % layer.columns;
    reinterpret_cast<Run*>(unfolded)[i] =
        column < layer.grid_columns ? FromGrid(row, column) : AfterGrid(row, column);
  }

  DQN_HOST_DEVICE Run FromGrid(int row, int column) const {
    const int state = row / layer.out_width / layer.out_height;
    const int tap = layer.reads_pixels ? column : column / layer.channels;
    const int y = row / layer.out_width % layer.out_height * layer.stride - layer.pad_top +
                  tap / layer.kernel_width % layer.kernel_height;
    const int x = row % layer.out_width * layer.stride - layer.pad_left + tap % layer.kernel_width;
    if (y < 0 || y >= layer.height) return {};
    if (layer.reads_pixels) {
      return states.Pixels<kRun>(state, column / layer.kernel_width / layer.kernel_height, y, x);
    }
    if (x < 0 || x >= layer.width) return {};
    const int place = (state * layer.height + y) * layer.width + x;
    Run run =
        *reinterpret_cast<const Run*>(below + place * layer.channels + column % layer.channels);
    for (float& value : run.values) value = value <= 0 ? 0 : value;  // A NaN gets through.
    return run;
  }

  // A layer with features is dense, so its rows are states.
  DQN_HOST_DEVICE Run AfterGrid(int row, int column) const {
    Run run{};
    for (float& value : run.values) {
      if (column < layer.bias_column) value = states.Feature(row, column - layer.grid_columns);
      if (column++ == layer.bias_column) value = 1;
    }
    return run;
  }
};

// Unfold's mirror image, by run of `d_below`: sums the gradient over the outputs that read it.
template <int kRun>
struct Fold {
  using Run = Floats<kRun>;
  LayerShape layer;
  float scale;
  const float* below;
  const float* d_unfolded;
  float* d_below;

  DQN_HOST_DEVICE void operator()(int i) const {
    const Run inputs = reinterpret_cast<const Run*>(below)[i];
    Run sum = Sum(i * kRun / layer.channels, i * kRun % layer.channels);
    for (int c = 0; c < kRun; ++c) {
      sum.values[c] = inputs.values[c] <= 0 ? 0 : scale * sum.values[c];
    }
    reinterpret_cast<Run*>(d_below)[i] = sum;
  }

  DQN_HOST_DEVICE Run Sum(int place, int channel) const {
    const int state = place / layer.width / layer.height;
    const int y = place / layer.width % layer.height + layer.pad_top;
    const int x = place % layer.width + layer.pad_left;
    Run sum{};
    for (int out_y = FirstReader(y, layer.kernel_height);
         out_y < layer.out_height && out_y * layer.stride <= y; ++out_y) {
      for (int out_x = FirstReader(x, layer.kernel_width);
           out_x < layer.out_width && out_x * layer.stride <= x; ++out_x) {
        const int row = (state * layer.out_height + out_y) * layer.out_width + out_x;
        const int tap = (y - out_y * layer.stride) * layer.kernel_width + x - out_x * layer.stride;
        const Run term = *reinterpret_cast<const Run*>(d_unfolded + row * layer.columns +
                                                       tap * layer.channels + channel);
        for (int c = 0; c < kRun; ++c) sum.values[c] += term.values[c];
      }
    }
    return sum;
  }

  DQN_HOST_DEVICE int FirstReader(int at, int kernel) const {
    return at < kernel ? 0 : (at - kernel) / layer.stride + 1;
  }
};

// A product and its Fold at once, for a dense layer too narrow for cuBLAS to do well.
struct ThroughFewOutputs {
  LayerShape layer;
  float scale;
  const float* below;
  const float* d_outputs;
  const float* weights;
  float* d_below;

  DQN_HOST_DEVICE void operator()(int i) const {
    const float* d_output = d_outputs + i / layer.grid_columns * layer.out_channels;
    const float* weight = weights + i % layer.grid_columns;
    float sum = 0;
    for (int out = 0; out < layer.out_channels; ++out) {
      sum += d_output[out] * weight[out * layer.columns];
    }
    d_below[i] = below[i] <= 0 ? 0 : scale * sum;
  }
};

// By item of a product that was taken in parts.
struct SumParts {
  const float* pieces;
  int size;
  int parts;
  float* sums;

  DQN_HOST_DEVICE void operator()(int i) const {
    constexpr int kAtOnce = 16;  // Loads that are under way together.
    float sum = 0;
    for (int first = 0; first < parts; first += kAtOnce) {
      float terms[kAtOnce];
      for (int k = 0; k < kAtOnce; ++k) {
        terms[k] = first + k < parts ? pieces[(first + k) * size + i] : 0;
      }
      for (const float term : terms) sum += term;
    }
    sums[i] = sum;
  }
};

// By weight of one layer: result = base + scale * noise. `base` may be null.
struct AddNoise {
  Divisor columns;
  const float* noise;
  const float* base;
  const float* scale;
  float* result;

  DQN_HOST_DEVICE void operator()(int i) const {
    const float factor = noise[i % columns] * noise[columns + i / columns];
    result[i] = (base == nullptr ? 0 : base[i]) + scale[i] * factor;
  }
};

// By weight of a head in two streams: clears the gradient across them.
struct SeparateStreams {
  LayerShape layer;
  int second_stream;
  float* gradient;

  DQN_HOST_DEVICE void operator()(int i) const {
    const int column = i % layer.columns;
    if (column < layer.bias_column &&
        !StreamsConnect(column, layer.bias_column, i / layer.columns, second_stream)) {
      gradient[i] = 0;
    }
  }
};

// Once: gives each copy of a shared bias the gradient of them all.
struct ShareBias {
  LayerShape layer;
  float* gradient;

  DQN_HOST_DEVICE void operator()(int /*i*/) const {
    float* biases = gradient + layer.bias_column;
    float total = 0;
    for (int out = 0; out < layer.out_channels; ++out) total += biases[out * layer.columns];
    for (int out = 0; out < layer.out_channels; ++out) biases[out * layer.columns] = total;
  }
};

// By sample.
struct ScoreSamples {
  Head head;
  const Objective* objective;
  const Transition* transitions;
  SampleOutputs first;  // The first sample's, without masks.
  States states, next_states;
  SampleResult* scores;
  float* d_outputs;

  DQN_HOST_DEVICE void operator()(int i) const {
    const int row = i * head.outputs();
    const SampleOutputs outputs{first.online + row,      first.target + row,
                                first.next_online + row, first.next_target + row,
                                states.Mask(i),          next_states.Mask(i)};
    scores[i] = ScoreSample(head, *objective, transitions[i], outputs, d_outputs + row);
  }
};

// The gradient's norm, once its squares are summed. A shared bias counts once.
struct GradientNorm {
  const float* squares;
  const float* shared_bias;
  float repeats;  // Of that bias, in the sum.

  DQN_HOST_DEVICE float operator()() const {
    const float repeated = repeats == 0 ? 0 : repeats * *shared_bias * *shared_bias;
    return std::sqrt(*squares - repeated);
  }
};

// What changes from one update to the next, while its graph does not.
struct UpdateOrder {
  Update update;
  SampleResult* samples;  // These two are in pinned memory.
  float* gradient_norm;
};

// By sample: tells the host what the update saw.
struct Report {
  const UpdateOrder* order;
  const SampleResult* scores;
  GradientNorm norm;

  DQN_HOST_DEVICE void operator()(int i) const {
    order->samples[i] = scores[i];
    if (i == 0) *order->gradient_norm = norm();
  }
};

// By four parameters.
struct Optimize {
  const UpdateOrder* order;
  GradientNorm norm;  // Only read if there is a limit on it.
  const Floats<4>* gradient;
  Floats<4>* weights;
  Floats<4>* first_moment;
  Floats<4>* second_moment;

  DQN_HOST_DEVICE void operator()(int i) const {
    const Floats<4> slope = gradient[i];
    Floats<4> weight = weights[i];
    Floats<4> first = first_moment[i];
    Floats<4> second = second_moment[i];
    const Update& update = order->update;
    const float scale = update.max_grad_norm > 0 ? update.GradientScale(norm()) : 1;
    VisitRule(update.optimizer, [&](const auto rule) {
      for (int c = 0; c < 4; ++c) {
        rule.Update(slope.values[c] * scale, weight.values[c], first.values[c], second.values[c]);
      }
    });
    weights[i] = weight;
    first_moment[i] = first;
    second_moment[i] = second;
  }
};

// By parameter.
struct Blend {
  float share;
  const float* online;
  float* target;

  DQN_HOST_DEVICE void operator()(int i) const { target[i] = Blended(target[i], online[i], share); }
};

using Kernel =
    std::variant<Deliver, Unfold<1>, Unfold<4>, Fold<1>, Fold<4>, ThroughFewOutputs, SumParts,
                 AddNoise, SeparateStreams, ShareBias, ScoreSamples, Report, Optimize, Blend>;

}  // namespace dqn::cuda
