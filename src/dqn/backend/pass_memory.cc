#include "dqn/backend/pass_memory.h"

#include <algorithm>
#include <cmath>

#include "dqn/backend/cpu/cpu_pass.h"

namespace dqn {
namespace {

double GetRowBytes(int channels) {
  return sizeof(float) * cpu::RoundUp(channels, cpu::ChunkWidthFor(channels));
}

double EstimateCount(const std::vector<CountGrowth>& growth, size_t layer, double state_count,
                     double max_per_state) {
  const double max_count = state_count * max_per_state;
  return layer < growth.size() ? std::min(growth[layer].Extrapolate(state_count), max_count)
                               : max_count;
}

}  // namespace

double CountGrowth::Extrapolate(double state_count) const {
  return sample_count * std::pow(state_count / sample_states, exponent);
}

PassProfile MeasurePassProfile(const Network& network, std::span<const uint8_t> states) {
  const size_t state_bytes = network.stack.bytes();
  const size_t half_count = states.size() / state_bytes / 2;
  if (half_count == 0 || network.first_dense_layer() == 0) return {};
  // It has the same patches, and hardly any weights to allocate.
  NetworkOptions options = network.options;
  std::ranges::fill(options.conv_filters, 1);
  options.hidden = {2};
  options.readout = {};
  ThreadPool pool(1);
  cpu::Context context({options, network.stack.frame, 1}, cpu::ChooseKernels("auto"), pool);
  cpu::CpuPass pass(context);
  const auto count_rows = [&](size_t state_count) {
    const PlainFrames frames(states.first(state_count * state_bytes), network.stack.frame);
    pass.Load(frames.All());
    return pass.GetRowCounts();
  };
  const auto half = count_rows(half_count);
  const auto whole = count_rows(2 * half_count);
  const auto fit = [&](double first, double second) {
    // A game's first states say little of how its later ones repeat.
    constexpr double kMinExponent = 0.5;
    return CountGrowth{2.0 * static_cast<double>(half_count), second,
                       std::clamp(std::log2(second / first), kMinExponent, 1.0)};
  };
  PassProfile profile;
  for (size_t layer = 0; layer <= network.first_dense_layer(); ++layer) {
    profile.input_rows.push_back(fit(half[layer].input_rows, whole[layer].input_rows));
    profile.groups.push_back(fit(half[layer].groups, whole[layer].groups));
  }
  return profile;
}

int64_t EstimateCpuPassBytes(const Network& network, const PassProfile& profile, int state_count,
                             bool runs_backward) {
  constexpr double kIdBytes = 16;  // An id, and its share of a hash table.
  const cpu::Layout layout(network);
  const double states = state_count;
  // The outputs of the online and the target weights, and their gradient.
  double bytes =
      states * (3.0 * sizeof(float) * network.head.outputs() + kIdBytes * layout.cell_grid.area());
  double max_group_bytes = 0;
  for (size_t index = 0; index < layout.layers.size(); ++index) {
    const cpu::PackedLayer& layer = layout.layers[index];
    const double area = layer.output.area();
    const double inputs = EstimateCount(profile.input_rows, index, states, layer.input.area());
    const double outputs = EstimateCount(profile.input_rows, index + 1, states, area);
    const double groups = EstimateCount(profile.groups, index, states, area * layer.taps());
    const double input_row_bytes = GetRowBytes(layer.in_channels);
    // The first layer also keeps its inputs as 16-bit keys.
    bytes += inputs * input_row_bytes * (index == 0 ? 1.5 : 1) + states * area * kIdBytes +
             2.0 * sizeof(int32_t) * (outputs * layer.taps() + groups);
    const double output_bytes = outputs * GetRowBytes(layer.padded_channels());
    if (index + 1 == layout.layers.size()) bytes += output_bytes;
    if (!runs_backward) continue;
    bytes += output_bytes;
    if (index > 0) max_group_bytes = std::max(max_group_bytes, groups * input_row_bytes);
  }
  return static_cast<int64_t>(bytes + max_group_bytes);
}

// This follows CudaPass::Reserve.
int64_t EstimateCudaPassBytes(const Network& network, int state_count) {
  constexpr size_t kPartialResultFloats = size_t{2} << 21;
  size_t floats_per_state = size_t{2} * network.head.outputs();
  size_t max_unfolded_floats = 0;
  for (const Layer& layer : network.layers) {
    const size_t area = layer.output().area();
    const size_t unfolded_floats = area * (layer.fan_in() + 4);
    floats_per_state += unfolded_floats + 2 * area * layer.out_channels;
    if (&layer != network.layers.data()) {
      max_unfolded_floats = std::max(max_unfolded_floats, unfolded_floats);
    }
  }
  const size_t state_bytes =
      sizeof(float) * (floats_per_state + max_unfolded_floats) + 2 * network.stack.bytes();
  return static_cast<int64_t>(sizeof(float) * (kPartialResultFloats + network.sigma_offset()) +
                              state_bytes * state_count);
}

}  // namespace dqn
