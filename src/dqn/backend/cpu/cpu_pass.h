#pragma once

#include <array>
#include <vector>

#include "dqn/backend/cpu/cells.h"
#include "dqn/backend/cpu/cpu_backend.h"
#include "dqn/backend/cpu/features.h"
#include "dqn/backend/cpu/plan.h"

namespace dqn::cpu {

class CpuPass final : public Pass {
 public:
  explicit CpuPass(Context& context);

  static int64_t MaxBytes(const Layout& layout, int states);

  // Of one layer, for the loaded states.
  struct RowCounts {
    int input_rows;
    int groups;
  };
  std::vector<RowCounts> GetRowCounts() const;

  void Load(const Stacks& stacks) override;
  void Forward(Array weights) override;
  void ForwardWithNoise(const Noise& noise);
  std::span<const float> Outputs(Array weights) override {
    return outputs_.at(static_cast<size_t>(weights));
  }
  std::vector<float> Activations(int layer) override;
  void RunLoss(const Objective& objective, std::span<const Transition> transitions, Pass& next,
               Array target) override;
  void SetOutputGradient(std::span<const float> d_outputs) override {
    d_outputs_.assign(d_outputs.begin(), d_outputs.end());
  }
  void Backward() override;

 private:
  // One layer's share of the batch. Rows are distinct inputs or outputs, not states.
  struct Stage {
    explicit Stage(const PackedLayer& layer) : plan(layer) {}

    LayerPlan plan;
    // The rows from the layer below, an empty one that stands for padding, and any features.
    InputRows inputs;
    int grid_rows = 0;
    std::vector<LiveBits> tap_live;  // [tap][input chunk]: at least the channels that it reads.
    Rows d_outputs;                  // The gradient before the ReLU.

    Buffer<float> input_memory, gradient_memory;
    Buffer<LiveBits> bit_memory;
  };

  void ReadFrames(const Stacks& stacks);
  void PlanLayer(size_t layer, std::span<const int32_t> ids, int grid_rows);
  void FindLiveRows(size_t layer);
  void ForwardLayer(size_t layer, const float* weights, bool add_noise = false);
  const float* AddNoise(int first_slab, std::span<const LiveBits> rows, const float* means) const;
  void CollectOutputs(Array weights);
  double BackwardLayer(size_t layer);
  float BackwardTap(size_t layer, int tap, int input_chunk);
  Upcoming SlabAfter(size_t layer, int chunk, int tap, int input_chunk) const;
  float BackwardBiases(size_t layer);
  float FinishGradient(int slab, LiveBits rows);
  void BackwardRelu(size_t layer);

  Context& context_;
  int states_ = 0;
  std::vector<uint8_t> decoded_;  // Room for two states' frames.
  std::vector<const uint8_t*> frames_;
  Cells cells_;
  Features features_;
  std::vector<uint8_t> masks_;  // [state][action]
  std::vector<Stage> stages_;
  std::vector<int32_t> widened_ids_;
  NoisyWeights noise_;                         // Of ForwardWithNoise, which uses only its factors.
  std::array<std::vector<float>, 2> outputs_;  // [online or target][state][output]
  std::vector<float> d_outputs_;
  std::vector<SampleResult> scores_;
  Rows head_;      // The last layer's outputs.
  Rows d_groups_;  // In one layer, the gradient at the input of each group.
  Buffer<float> head_memory_, d_group_memory_;
  std::vector<float> squares_;  // Of the gradient, by task.
};

}  // namespace dqn::cpu
