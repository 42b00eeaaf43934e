#include "dqn/backend/cpu/plan.h"

#include <algorithm>
#include <utility>

namespace dqn::cpu {
namespace {

// 256 kB of outputs. Bands decide which gradients are summed first, so this affects rounding.
constexpr int kBandFloats = 1 << 16;

constexpr int kIdBytes = sizeof(int32_t);

}  // namespace

LayerPlan::LayerPlan(const PackedLayer& layer)
    : layer_(layer),
      windows_({.grid = layer.output,
                .window = {layer.kernel.height, layer.kernel.width * kIdBytes},
                .stride = {layer.stride, layer.stride * kIdBytes},
                .plane_width = layer.input.width * kIdBytes}) {}

void LayerPlan::Build(std::span<const int32_t> input_ids, int inputs) {
  FindOutputs(input_ids);
  bands_ = std::max(1, DivideUp(outputs(), kBandFloats / layer_.chunk_width));
  groups_.Reserve(static_cast<size_t>(layer_.taps()) * outputs());
  next_in_group_.Reserve(static_cast<size_t>(layer_.taps()) * outputs());
  group_starts_.assign(1, 0);
  last_reader_.resize(inputs, kEndOfGroup);
  for (int tap = 0; tap < layer_.taps(); ++tap) {
    for (int band = 0; band < bands_; ++band) GroupOutputs(band, tap);
  }
}

void LayerPlan::FindOutputs(std::span<const int32_t> input_ids) {
  const size_t input_area = layer_.input.area();
  const size_t output_area = layer_.output.area();
  const size_t states = input_ids.size() / input_area;
  ids_.resize(states * output_area);
  distinct_.Clear(layer_.taps(), ids_.size());
  const uint8_t* previous = nullptr;
  for (size_t state = 0; state < states; ++state) {
    const auto* plane = reinterpret_cast<const uint8_t*>(&input_ids[state * input_area]);
    int32_t* ids = &ids_[state * output_area];
    if (state > 0) std::copy_n(ids - output_area, output_area, ids);
    const std::span<const int32_t> places =
        windows_.FindChanged({&plane, 1}, {&previous, state > 0 ? 1U : 0U});
    windows_.CopyChanged({&plane, 1}, distinct_.candidates(), layer_.taps() * kIdBytes);
    distinct_.Identify(places, ids);
    previous = plane;
  }
}

// Links the readers of each input into a list, in one pass and without a branch to mispredict.
void LayerPlan::GroupOutputs(int band, int tap) {
  const int begin = band_start(band);
  const size_t first = static_cast<size_t>(tap) * outputs();
  Group* groups = groups_.data() + group_starts_.back();
  int32_t* next = next_in_group_.data() + first;
  int32_t* last_reader = last_reader_.data();
  const size_t taps = distinct_.key_length();
  const int32_t* inputs = distinct_.key(0) + tap;
  size_t count = 0;
  for (int output = begin, end = band_start(band + 1); output < end; ++output) {
    const int32_t input = inputs[output * taps];
    const int32_t earlier = std::exchange(last_reader[input], output);
    next[output] = earlier;
    groups[count].input = input;
    count += earlier == kEndOfGroup ? 1 : 0;
  }
  for (Group& group : std::span(groups, count)) {
    group.first_output = std::exchange(last_reader[group.input], kEndOfGroup);
  }
  group_starts_.push_back(group_starts_.back() + static_cast<int>(count));
}

}  // namespace dqn::cpu
