#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "dqn/backend/cpu/cpu_pass.h"

namespace dqn::cpu {

void CpuPass::Backward() {
  const FlushDenormals flush;
  const int outputs = context_.layout.network.head.outputs();
  Stage& last = stages_.back();
  last.d_outputs = {last.gradient_memory, head_.rows, outputs};
  std::fill(last.d_outputs.values, last.d_outputs.at(head_.chunks, 0), 0.0f);
  const float* d_output = d_outputs_.data();
  for (const int32_t row : last.plan.ids()) {
    for (int i = 0; i < outputs; ++i) last.d_outputs.channel(row, i) += *d_output++;
  }
  double squares = 0;
  for (size_t l = stages_.size(); l-- > 0;) squares += BackwardLayer(l);
  context_.last_gradient = {scores_, static_cast<float>(std::sqrt(squares))};
}

// This and the next three return the sum of the squares of the gradients that they write.
double CpuPass::BackwardLayer(size_t layer) {
  const Stage& stage = stages_[layer];
  const int input_chunks = stage.inputs.chunks;
  const int tasks = context_.layout.layers[layer].taps() * input_chunks;
  if (layer > 0) {
    d_groups_ = {d_group_memory_, static_cast<int>(stage.plan.all_groups().size()),
                 stage.inputs.channels};
  }
  squares_.resize(tasks + 1);
  context_.For(tasks + 1, [&](int task) {
    squares_[task] = task == tasks ? BackwardBiases(layer)
                                   : BackwardTap(layer, task / input_chunks, task % input_chunks);
  });
  if (layer > 0) BackwardRelu(layer);
  return std::accumulate(squares_.begin(), squares_.end(), 0.0);
}

// The weights through which one tap reads one chunk of the inputs, and those inputs. No other task
// writes either gradient.
float CpuPass::BackwardTap(size_t layer, int tap, int input_chunk) {
  const PackedLayer& shape = context_.layout.layers[layer];
  const Stage& stage = stages_[layer];
  const Kernels& kernels = context_.kernels;
  const TileRows rows{stage.tap_live[tap * stage.inputs.chunks + input_chunk], shape.chunk_width};
  // What the dead rows' places hold is multiplied, and then cut off by the ReLU.
  alignas(64) float transposed[kMaxChunkWidth * kMaxChunkWidth];
  if (layer > 0) {
    kernels.clear(transposed, {FirstBits(shape.chunk_width), stage.inputs.chunk_width});
  }
  float squares = 0;
  bool started = false;
  for (int chunk = 0; chunk < shape.chunks; ++chunk) {
    if (!shape.reads[chunk].Has(input_chunk)) continue;
    const int slab = shape.slab(chunk, tap, input_chunk);
    const size_t first = context_.layout.slabs[slab].first;
    const float* weights = context_.weights(Array::kOnline, layer) + first;
    float* gradient = context_.array(Array::kGradient) + first;
    kernels.clear(gradient, {rows.live | context_.gradient_rows[slab], rows.width});
    if (layer > 0) kernels.transpose(weights, rows, stage.inputs.chunk_width, transposed);
    const Upcoming next = SlabAfter(layer, chunk, tap, input_chunk);
    for (int band = 0; band < stage.plan.bands(); ++band) {
      kernels.backward(
          {.tap = stage.plan.Groups(band, tap),
           .inputs = stage.inputs,
           .input_chunk = input_chunk,
           .width = shape.chunk_width,
           .d_outputs = stage.d_outputs.at(chunk, 0),
           .transposed_weights = transposed,
           .d_weights = gradient,
           .d_inputs =
               layer > 0 ? d_groups_.at(input_chunk, stage.plan.first_group(band, tap)) : nullptr,
           .add_to_inputs = started,
           .upcoming = band == 0 ? next : Upcoming{}});
    }
    if (context_.layout.network.layers[layer].second_stream != 0) {
      const float* connected = &context_.head_connections[first - shape.first_weight];
      for (const size_t row : EachBit{rows.live}) {
        for (size_t i = row * rows.width; i < (row + 1) * rows.width; ++i) {
          gradient[i] *= connected[i];
        }
      }
    }
    squares += FinishGradient(slab, rows.live);
    started = true;
  }
  return squares;
}

// In this task, or else the first of the next task.
Upcoming CpuPass::SlabAfter(size_t layer, int chunk, int tap, int input_chunk) const {
  const PackedLayer& shape = context_.layout.layers[layer];
  const int task = tap * shape.input_chunks() + input_chunk + (chunk + 1) / shape.chunks;
  if (task == std::ssize(stages_[layer].tap_live)) return {};
  const Slab& slab = context_.layout.slabs[shape.slab((chunk + 1) % shape.chunks, 0, 0) + task];
  return {stages_[layer].tap_live[task] & FirstBits(slab.rows),
          context_.weights(Array::kOnline, layer) + slab.first,
          context_.array(Array::kGradient) + slab.first};
}

float CpuPass::BackwardBiases(size_t layer) {
  const PackedLayer& shape = context_.layout.layers[layer];
  const Rows d_outputs = stages_[layer].d_outputs;
  float* gradient = context_.array(Array::kGradient) + shape.first_bias();
  for (int channel = 0; channel < shape.padded_channels(); channel += kLanes) {
    std::array<float, kLanes> sums{};
    const float* d_output = &d_outputs.channel(0, channel);
    for (int row = 0; row < stages_[layer].plan.outputs();
         ++row, d_output += d_outputs.chunk_width) {
      for (int i = 0; i < kLanes; ++i) sums[i] += d_output[i];
    }
    std::copy(sums.begin(), sums.end(), gradient + channel);
  }
  const Layer& plain = context_.layout.network.layers[layer];
  if (plain.shared_bias) {
    std::fill_n(gradient, plain.out_channels,
                std::accumulate(gradient, gradient + plain.out_channels, 0.0f));
  }
  float squares = 0;
  for (int chunk = 0; chunk < shape.chunks; ++chunk) {
    squares += FinishGradient(shape.bias_slab(chunk), 1);
  }
  return plain.shared_bias ? gradient[0] * gradient[0] : squares;
}

// Notes which rows have a gradient. A sigma's gradient is its weight's, times the noise.
float CpuPass::FinishGradient(int slab, LiveBits live) {
  const Layout& layout = context_.layout;
  const Slab& shape = layout.slabs[slab];
  const Kernels& kernels = context_.kernels;
  const LiveBits stale = std::exchange(context_.gradient_rows[slab], live) & ~live;
  float* gradient = context_.array(Array::kGradient) + shape.first;
  const float squares = kernels.sum_of_squares(gradient, {live, shape.width});
  if (!layout.noisy(shape.layer)) return squares;
  float* d_sigma = gradient + layout.sigma_offset();
  kernels.clear(d_sigma, {stale, shape.width});
  kernels.add_noise(context_.noisy(Array::kOnline).On(shape), live, nullptr, gradient, d_sigma);
  return squares + kernels.sum_of_squares(d_sigma, {live, shape.width});
}

// Adds up the groups' gradients by input, and takes them through the ReLU below. Each input's are
// added in the groups' order, however the inputs are shared out.
void CpuPass::BackwardRelu(size_t layer) {
  constexpr int kLeastRowsPerTask = 256;
  const Stage& stage = stages_[layer];
  Stage& below = stages_[layer - 1];
  below.d_outputs = {below.gradient_memory, stage.grid_rows, stage.inputs.channels};
  const Rows& sums = below.d_outputs;
  const int parts = std::clamp(sums.rows / kLeastRowsPerTask, 1, context_.pool.threads());
  context_.For(parts * sums.chunks, [&](int task) {
    const int chunk = task / parts;
    const auto start = [&](int64_t part) { return static_cast<int>(sums.rows * part / parts); };
    const int begin = start(task % parts);
    const int end = start(task % parts + 1);
    std::fill(sums.at(chunk, begin), sums.at(chunk, end), 0.0f);
    context_.kernels.add_to_inputs(stage.plan.all_groups(), d_groups_.at(chunk, 0),
                                   sums.chunk_width, begin, end, sums.at(chunk, 0));
    context_.kernels.relu_backward(
        stage.inputs.at(chunk, begin), static_cast<size_t>(end - begin) * sums.chunk_width,
        context_.layout.network.layers[layer].input_gradient_scale, sums.at(chunk, begin));
  });
}

}  // namespace dqn::cpu
