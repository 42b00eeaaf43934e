#include "dqn/backend/cpu/cpu_pass.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "dqn/backend/cpu/padding.h"

namespace dqn::cpu {

CpuPass::CpuPass(Context& context)
    : context_(context),
      cells_(context.layout),
      stages_(context.layout.layers.begin(), context.layout.layers.end()) {}

int64_t CpuPass::MaxBytes(const Layout& layout, int states) {
  int64_t words = 0;
  int64_t most_in_groups = 0;
  for (const PackedLayer& layer : layout.layers) {
    const int64_t row = RoundUp(layer.in_channels, ChunkWidthFor(layer.in_channels));
    const int64_t plan_words = 4 * layer.taps() + 8;
    words +=
        2 * row * layer.input.area() + layer.output.area() * (layer.padded_channels() + plan_words);
    if (&layer == layout.layers.data()) continue;
    most_in_groups = std::max(most_in_groups, row * layer.output.area() * layer.taps());
  }
  return 4 * (words + most_in_groups) * states;
}

std::vector<CpuPass::RowCounts> CpuPass::GetRowCounts() const {
  std::vector<RowCounts> counts;
  for (const Stage& stage : stages_) {
    counts.push_back({stage.grid_rows, static_cast<int>(stage.plan.all_groups().size())});
  }
  return counts;
}

void CpuPass::Load(const Stacks& stacks) {
  const FlushDenormals flush;
  ReadFrames(stacks);
  const Distinct<int16_t>& cells = cells_.distinct();
  PlanLayer(0, cells_.ids(), cells.count());
  context_.kernels.scale_cells(cells.key(0), cells.count(), context_.layout.network.pixel_scale,
                               stages_[0].inputs);
  for (size_t l = 1; l < stages_.size(); ++l) {
    PlanLayer(l, stages_[l - 1].plan.ids(), stages_[l - 1].plan.outputs());
  }
  head_ = {head_memory_, stages_.back().plan.outputs(), context_.layout.network.head.outputs()};
}

void CpuPass::ReadFrames(const Stacks& stacks) {
  const Layout& layout = context_.layout;
  const StackShape& stack = layout.network.stack;
  const PackedLayer& first_dense = layout.layers[layout.network.first_dense_layer()];
  states_ = static_cast<int>(stacks.frames.size() / stack.frames);
  decoded_.resize(2 * stack.bytes());
  frames_.resize(stack.frames);
  cells_.Clear(states_);
  features_.Clear(first_dense.feature_taps, first_dense.in_channels);
  masks_.clear();
  const FrameId* id = stacks.frames.data();
  for (int state = 0; state < states_; ++state) {
    uint8_t* scratch = &decoded_[state % 2 * stack.bytes()];
    for (const uint8_t*& frame : frames_) {
      if (state + 1 < states_) stacks.source->Prefetch(id[stack.frames]);
      frame = stacks.source->Read(*id++, {scratch, stack.frame.bytes()});
      scratch += stack.frame.bytes();
    }
    cells_.Add(state, frames_, context_.background_cells.data());
    features_.Add(stack.frame, frames_, context_.input_stats);
    const uint8_t* mask = frames_.back() + stack.frame.mask_offset();
    masks_.insert(masks_.end(), mask, mask + stack.frame.mask_bytes);
  }
}

// `ids` is the grid below, [state][y][x]. The cells have their padding in them already.
void CpuPass::PlanLayer(size_t layer, std::span<const int32_t> ids, int grid_rows) {
  const Layer& plain = context_.layout.network.layers[layer];
  const PackedLayer& shape = context_.layout.layers[layer];
  Stage& stage = stages_[layer];
  stage.grid_rows = grid_rows;
  stage.inputs = {stage.input_memory, stage.bit_memory,
                  grid_rows + 1 + states_ * shape.feature_taps, shape.in_channels};
  stage.inputs.Clear(grid_rows);
  if (shape.feature_taps > 0) features_.CopyTo(stage.inputs, grid_rows + 1);

  const size_t area = ids.size() / states_;
  if (std::cmp_not_equal(area, shape.input.area())) {
    widened_ids_.assign(static_cast<size_t>(states_) * shape.input.area(), grid_rows);
    for (int state = 0; state < states_; ++state) {
      int32_t* widened = &widened_ids_[static_cast<size_t>(state) * shape.input.area()];
      if (shape.feature_taps == 0) {
        CopyInsidePadding(plain, &ids[state * area], widened);
      } else {
        widened = std::copy_n(ids.begin() + state * area, area, widened);
        std::iota(widened, widened + shape.feature_taps,
                  grid_rows + 1 + state * shape.feature_taps);
      }
    }
    ids = widened_ids_;
  }
  stage.plan.Build(ids, stage.inputs.rows);
}

void CpuPass::Forward(Array weights) {
  const FlushDenormals flush;
  for (size_t l = 0; l < stages_.size(); ++l) ForwardLayer(l, context_.weights(weights, l));
  CollectOutputs(weights);
}

void CpuPass::ForwardWithNoise(const Noise& noise) {
  const FlushDenormals flush;
  noise_.SetNoise(context_.layout, noise);
  for (size_t l = 0; l < stages_.size(); ++l) {
    ForwardLayer(l, context_.array(Array::kOnline), context_.layout.noisy(l));
  }
  CollectOutputs(Array::kOnline);
}

// Computes the noisy weights of consecutive slabs, only in `rows`, which has one mask per slab. The
// result stays in the first-level cache, and is valid until this thread's next call.
const float* CpuPass::AddNoise(int first_slab, std::span<const LiveBits> rows,
                               const float* means) const {
  thread_local Buffer<float> memory;
  const Layout& layout = context_.layout;
  const size_t slab_size = size_t{kMaxChunkWidth} * layout.slabs[first_slab].width;
  float* result = memory.Reserve(rows.size() * slab_size);
  for (size_t i = 0; i < rows.size(); ++i) {
    const Slab& slab = layout.slabs[first_slab + i];
    const float* mean = means + slab.first;
    context_.kernels.add_noise(noise_.On(slab), rows[i] & FirstBits(slab.rows), mean,
                               mean + layout.sigma_offset(), result + i * slab_size);
  }
  return result;
}

void CpuPass::CollectOutputs(Array weights) {
  std::vector<float>& outputs = outputs_.at(static_cast<size_t>(weights));
  const int count = context_.layout.network.head.outputs();
  outputs.clear();
  for (const int32_t row : stages_.back().plan.ids()) {
    for (int chunk = 0; chunk < head_.chunks; ++chunk) {
      const float* values = head_.at(chunk, row);
      outputs.insert(outputs.end(), values,
                     values + std::min(head_.chunk_width, count - chunk * head_.chunk_width));
    }
  }
}

// A tap with many groups reads nearly every row, and its tile is too often used to be worth it.
void CpuPass::FindLiveRows(size_t layer) {
  constexpr int kMaxOutputs = 256;
  Stage& stage = stages_[layer];
  stage.tap_live.clear();
  for (int tap = 0; tap < context_.layout.layers[layer].taps(); ++tap) {
    for (int chunk = 0; chunk < stage.inputs.chunks; ++chunk) {
      LiveBits live = FirstBits(stage.inputs.channels_in(chunk));
      if (stage.plan.outputs() <= kMaxOutputs) {
        live = 0;
        for (const Group group : stage.plan.Groups(0, tap).groups) {
          live |= stage.inputs.live(chunk, group.input);
        }
      }
      stage.tap_live.push_back(live);
    }
  }
}

// Each output is its bias plus its taps' products, in that order, however the work is split.
void CpuPass::ForwardLayer(size_t layer, const float* weights, bool add_noise) {
  const PackedLayer& shape = context_.layout.layers[layer];
  const Stage& stage = stages_[layer];
  const LayerPlan& plan = stage.plan;
  const int width = shape.chunk_width;
  const InputRows* above = layer + 1 < stages_.size() ? &stages_[layer + 1].inputs : nullptr;
  const Rows outputs = above != nullptr ? Rows(*above) : head_;

  FindLiveRows(layer);
  context_.For(plan.bands() * shape.chunks, [&](int task) {
    const int band = task / shape.chunks;
    const int chunk = task % shape.chunks;
    const int begin = plan.band_start(band);
    const int end = plan.band_start(band + 1);
    const float* biases = weights + shape.first_bias() + static_cast<size_t>(chunk) * width;
    if (add_noise) biases = AddNoise(shape.bias_slab(chunk), std::array{FirstBits(1)}, weights);
    for (int row = begin; row < end; ++row) std::copy_n(biases, width, outputs.at(chunk, row));
    for (int tap = 0; tap < shape.taps(); ++tap) {
      const float* tile = weights + shape.tile(chunk * shape.taps() + tap);
      const Upcoming next{
          tap + 1 < shape.taps() ? stage.tap_live[(tap + 1) * stage.inputs.chunks] : 0,
          tile + shape.tile_size()};
      if (add_noise) {
        const auto live =
            std::span(stage.tap_live).subspan(tap * stage.inputs.chunks, stage.inputs.chunks);
        tile = AddNoise(shape.slab(chunk, tap, 0), live, weights);
      }
      context_.kernels.forward(
          {plan.Groups(band, tap), stage.inputs, shape.reads[chunk], tile, width, next},
          outputs.at(chunk, 0));
    }
    if (above != nullptr) context_.kernels.relu(*above, chunk, begin, end);
  });
}

std::vector<float> CpuPass::Activations(int layer) {
  const InputRows& rows = stages_.at(layer + 1).inputs;
  std::vector<float> activations;
  for (const int32_t row : stages_[layer].plan.ids()) {
    for (int i = 0; i < rows.channels; ++i) activations.push_back(rows.channel(row, i));
  }
  return activations;
}

void CpuPass::RunLoss(const Objective& objective, std::span<const Transition> transitions,
                      Pass& next, Array target) {
  const Head& head = context_.layout.network.head;
  d_outputs_.resize(Outputs(Array::kOnline).size());
  scores_.resize(transitions.size());
  const std::vector<uint8_t>& next_masks = static_cast<CpuPass&>(next).masks_;
  const auto score = [&](size_t i) {
    const size_t row = i * head.outputs();
    const auto at = [row](std::span<const float> all) {
      return row < all.size() ? &all[row] : nullptr;
    };
    SampleOutputs outputs{at(Outputs(Array::kOnline)), at(Outputs(target)),
                          at(next.Outputs(Array::kOnline)), at(next.Outputs(target))};
    if (!masks_.empty()) {
      outputs.mask = &masks_[i * head.actions];
      outputs.next_mask = &next_masks[i * head.actions];
    }
    scores_[i] = context_.kernels.score(head, objective, transitions[i], outputs, &d_outputs_[row]);
  };
  constexpr int kAtomsPerTask = 256;
  const int per_task = DivideUp(kAtomsPerTask, head.readout.atoms);
  context_.ForRanges(transitions.size(), per_task, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) score(i);
  });
}

}  // namespace dqn::cpu
