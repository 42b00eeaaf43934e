// Owns the networks, and turns batches into weight updates.
#pragma once

#include <memory>
#include <vector>

#include "dqn/agent/custom_rules.h"
#include "dqn/agent/learning_stats.h"
#include "dqn/backend/backend.h"
#include "dqn/base/archive.h"

namespace dqn {

enum class Reduction { kMean, kSum };

struct LearnerOptions {
  int batch_size = 32;
  int64_t target_sync_steps = 10'000;
  float target_tau = 1;
  TargetChoice target;
  LossChoice loss;
  Reduction loss_reduction = Reduction::kMean;
  OptimizerChoice optimizer;
  double learning_rate = 1e-4;
  double learning_rate_end = 0;
  int64_t learning_rate_decay_steps = 0;
  float max_grad_norm = 0;

  void Describe(Options& options);

  // An automatic support is this many reward units on either side of 0.
  static constexpr float kAutomaticSupportRadius = 10;

  LossChoice::Any ResolveLoss() const;  // With numbers at both ends of its support.
  bool HasAutomaticSupport() const;
  double ComputeLearningRate(int64_t steps_after_warmup) const;

  Readout readout() const {
    return std::visit([](const auto& rule) { return rule.readout(); }, ResolveLoss());
  }
  Array target_weights() const { return target_sync_steps > 0 ? Array::kTarget : Array::kOnline; }
  Objective objective() const {
    return {ResolveLoss(), target.Get(),
            loss_reduction == Reduction::kMean ? 1.0f / static_cast<float>(batch_size) : 1.0f};
  }
};

using LiveUnits = std::vector<std::vector<bool>>;  // [hidden layer][unit]

class Learner {
 public:
  // Throws an InputError if a batch is too large.
  Learner(const LearnerOptions& options, const Network& network, uint64_t seed,
          const DeviceOptions& device, ThreadPool& pool);

  void SetWeights(const Parameters& weights);  // Online and target.
  void ScaleOutputs(float factor);             // Online and target.
  void SetInputStats(InputStats stats);
  void SetTargetRule(const TargetChoice::Any& rule) { objective_.target = rule; }
  void SetCustomLoss(std::function<LossOutput(const LossInput&)> loss) {
    custom_loss_ = std::move(loss);
  }
  bool has_custom_loss() const { return custom_loss_ != nullptr; }
  void KeepFrames(const FrameSource& source) { backend_->KeepFrames(source); }

  Parameters Read(Array array) const { return backend_->Read(array); }
  Parameters weights() const { return Read(Array::kOnline); }
  const InputStats& input_stats() const { return input_stats_; }
  int64_t updates() const { return updates_; }

  // These two only read the weights, and may run beside each other.
  std::span<const float> Outputs(const Stacks& states);  // Of the online network.
  void ComputeGradient(const Batch& batch);

  // For checks: the last ComputeGradient's pass over the states.
  Pass& pass() { return *current_; }
  Noise NoiseOn(Array weights) const;

  void ApplyGradient(int64_t steps_after_warmup);
  // What the updates since the last call saw. Until then a GPU may run behind. With a custom
  // loss, call it after each.
  std::vector<UpdateResult> TakeResults();
  void SyncTarget(int64_t times = 1);

  // Marks the hidden units (a convolution's are its channels) that any of these states excites.
  void MarkLiveUnits(const Stacks& states, LiveUnits& live);

  void State(Archive& archive);

 private:
  void DrawNoise(Array weights);
  void RunCustomLoss(const Batch& batch, ExtraPass extra);

  LearnerOptions options_;
  Objective objective_;
  Network network_;
  uint64_t seed_;
  ThreadPool& pool_;
  std::unique_ptr<Backend> backend_;
  std::unique_ptr<Pass> acting_, current_, next_;
  std::function<LossOutput(const LossInput&)> custom_loss_;
  std::vector<float> custom_losses_;
  InputStats input_stats_;
  int64_t updates_ = 0;
};

}  // namespace dqn
