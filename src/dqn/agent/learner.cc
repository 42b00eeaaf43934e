#include "dqn/agent/learner.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "dqn/base/error.h"
#include "dqn/base/schedule.h"

namespace dqn {

void LearnerOptions::Describe(Options& options) {
  options.Section("Updates");
  options.Add("batch_size", batch_size, {1, 8192}, "Transitions in an update.");
  options.Add("target_sync_steps", target_sync_steps, {0, kMaxSteps},
              "Steps between copies to the target network; 0 for no target network.");
  options.Add("target_tau", target_tau, {1e-9, 1},
              "Share of the way that each such copy goes; 1 is a hard copy.");
  options.SetCondition(1,
                       {"target_sync_steps", "above 0", [this] { return target_sync_steps > 0; }});
  target.Describe(options, "target", "How the next state is valued.");
  loss.Describe(options, "loss", "Loss on the difference between Q and its target.");
  options.AddChoice("loss_reduction", loss_reduction, {"mean", "sum"},
                    "How the batch's losses are combined.");
  optimizer.Describe(options, "optimizer", "Optimiser.");
  options.Add("learning_rate", learning_rate, {0, 1e6}, "The optimiser's step size.");
  options.Add("learning_rate_decay_steps", learning_rate_decay_steps, {0, kMaxSteps},
              "Steps after the warm-up over which the rate falls, linearly; 0 keeps it constant.");
  options.Add("learning_rate_end", learning_rate_end, {0, 1e6},
              "The rate after those steps, if it is lower.");
  const auto decays = [this] {
    return learning_rate_decay_steps > 0 && learning_rate_end <= learning_rate;
  };
  options.SetCondition(
      1, {"learning_rate_decay_steps", "above 0, with a learning_rate that is no lower", decays});
  options.Add("max_grad_norm", max_grad_norm, {0, 1e12},
              "A longer gradient is scaled down to this norm; 0 for no limit.");
}

LossChoice::Any LearnerOptions::ResolveLoss() const {
  LossChoice::Any resolved = loss.Get();
  std::visit(
      [](auto& rule) {
        if constexpr (requires { rule.support; }) {
          if (std::isnan(rule.support.max)) rule.support.max = kAutomaticSupportRadius;
          if (std::isnan(rule.support.min)) rule.support.min = -std::abs(rule.support.max);
        }
      },
      resolved);
  return resolved;
}

bool LearnerOptions::HasAutomaticSupport() const {
  const Readout given = std::visit([](const auto& rule) { return rule.readout(); }, loss.Get());
  return std::isnan(given.max) && (std::isnan(given.min) || given.min == 0);
}

double LearnerOptions::ComputeLearningRate(int64_t steps_after_warmup) const {
  if (learning_rate_decay_steps == 0) return learning_rate;
  return Ramp(learning_rate, std::min(learning_rate, learning_rate_end), learning_rate_decay_steps,
              steps_after_warmup);
}

Learner::Learner(const LearnerOptions& options, const Network& network, uint64_t seed,
                 const DeviceOptions& device, ThreadPool& pool)
    : options_(options),
      objective_(options.objective()),
      network_(network),
      seed_(seed),
      pool_(pool),
      backend_(MakeBackend(network, device, pool)),
      acting_(backend_->NewPass(options.batch_size)),
      current_(backend_->NewPass(options.batch_size)),
      next_(backend_->NewPass(options.batch_size)),
      input_stats_(InputStats::Neutral(network.stack.frame)) {
  constexpr int64_t kMaxPassBytes = 16'000'000'000;  // Keeps a pass's indices within 32 bits.
  if (MaxPassBytes(network, options.batch_size) > kMaxPassBytes) {
    throw InputError("batch_size {} is too large for this network", options.batch_size);
  }
}

void Learner::SetWeights(const Parameters& weights) {
  backend_->Write(Array::kOnline, weights);
  backend_->BlendTarget(1);
  DrawNoise(Array::kOnline);
}

void Learner::ScaleOutputs(float factor) {
  for (const Array array : {Array::kOnline, Array::kTarget}) {
    Parameters weights = Read(array);
    network_.ScaleOutputs(weights, factor);
    backend_->Write(array, weights);
  }
  DrawNoise(Array::kOnline);
}

// Each network has one draw for each update. The online one also serves for acting until then.
Noise Learner::NoiseOn(Array weights) const {
  return network_.DrawNoise(
      Random(seed_, Purpose::kWeightNoise, updates_, static_cast<uint64_t>(weights)));
}

void Learner::DrawNoise(Array weights) {
  if (network_.options.noisy) backend_->SetNoise(weights, NoiseOn(weights));
}

void Learner::SetInputStats(InputStats stats) {
  backend_->SetInputStats(stats);
  input_stats_ = std::move(stats);
}

void Learner::SyncTarget(int64_t times) {
  if (options_.target_tau == 1) times = std::min<int64_t>(times, 1);
  for (; times > 0; --times) backend_->BlendTarget(options_.target_tau);
}

std::span<const float> Learner::Outputs(const Stacks& states) {
  acting_->Load(states);
  acting_->Forward(Array::kOnline);
  return acting_->Outputs(Array::kOnline);
}

void Learner::ComputeGradient(const Batch& batch) {
  const Array target = options_.target_weights();
  const ExtraPass extra =
      target == Array::kOnline
          ? ExtraPass::kNone
          : std::visit([](const auto& rule) { return rule.kExtraPass; }, objective_.target);
  if (target == Array::kTarget) DrawNoise(target);
  pool_.Both(
      [&] {
        current_->Load(batch.states);
        if (extra == ExtraPass::kTarget) current_->Forward(target);
        current_->Forward(Array::kOnline);
      },
      [&] {
        next_->Load(batch.next_states);
        next_->Forward(target);
        if (extra == ExtraPass::kNextOnline) next_->Forward(Array::kOnline);
      });
  current_->RunLoss(objective_, batch.transitions, *next_, target);
  if (custom_loss_) {
    CallUserCode([&] { RunCustomLoss(batch, extra); },
                 [&] { return fmt::format("the loss failed in update {}", updates_ + 1); });
  }
  current_->Backward();
}

void Learner::RunCustomLoss(const Batch& batch, ExtraPass extra) {
  const Head& head = network_.head;
  const Array target = options_.target_weights();
  const auto atoms = [&](bool next_states, bool target_network) {
    Pass& pass = next_states ? *next_ : *current_;
    const Array weights = target_network ? target : Array::kOnline;
    const bool is_extra = weights != (next_states ? target : Array::kOnline);
    if (is_extra && extra != (next_states ? ExtraPass::kNextOnline : ExtraPass::kTarget)) {
      pass.Forward(weights);
      if (!next_states) pass.Forward(Array::kOnline);  // Backward follows the last Forward.
    }
    return AtomsOf(head, pass.Outputs(weights));
  };
  LossOutput output = custom_loss_({batch, network_, atoms});

  const size_t states = batch.transitions.size();
  if (output.gradient.size() != states * head.action_outputs() ||
      (!output.losses.empty() && output.losses.size() != states)) {
    throw InputError("it must give {} gradients, and {} losses or none",
                     states * head.action_outputs(), states);
  }
  const auto finite = [](float value) { return std::isfinite(value); };
  if (!std::ranges::all_of(output.gradient, finite) ||
      !std::ranges::all_of(output.losses, finite)) {
    throw InputError("it gave a NaN or an infinity");
  }
  current_->SetOutputGradient(OutputGradientOf(head, output.gradient));
  custom_losses_ = std::move(output.losses);
}

void Learner::ApplyGradient(int64_t steps_after_warmup) {
  const double rate = options_.ComputeLearningRate(steps_after_warmup);
  ++updates_;
  Update update{options_.optimizer.Get(), options_.max_grad_norm};
  std::visit([&](auto& rule) { rule.Prepare(rate, updates_); }, update.optimizer);
  backend_->Apply(update, network_.options.noisy ? NoiseOn(Array::kOnline) : Noise());
}

std::vector<UpdateResult> Learner::TakeResults() {
  std::vector<UpdateResult> results = backend_->TakeResults();
  for (size_t i = 0; i < custom_losses_.size(); ++i) {
    results.back().samples[i].loss = custom_losses_[i];
    results.back().samples[i].priority = std::abs(custom_losses_[i]);
  }
  custom_losses_.clear();
  return results;
}

void Learner::MarkLiveUnits(const Stacks& states, LiveUnits& live) {
  next_->Load(states);
  next_->Forward(Array::kOnline);
  live.resize(network_.layers.size() - 1);
  for (int l = 0; l < std::ssize(live); ++l) {
    const size_t units = network_.layers[l].out_channels;
    live[l].resize(units);
    std::vector<float> sums(units);
    const std::vector<float> activations = next_->Activations(l);
    for (size_t row = 0; row < activations.size(); row += units) {
      for (size_t unit = 0; unit < units; ++unit) sums[unit] += activations[row + unit];
    }
    for (size_t unit = 0; unit < units; ++unit) {
      if (sums[unit] > 0) live[l][unit] = true;
    }
  }
}

void Learner::State(Archive& archive) {
  archive("updates", updates_);
  Archive::Require(updates_ >= 0 && updates_ <= 2 * static_cast<int64_t>(kMaxSteps), "updates");
  input_stats_.State(archive, network_.stack.frame);
  if (archive.loading()) backend_->SetInputStats(input_stats_);
  for (const auto& [name, array] : {std::pair{"online", Array::kOnline},
                                    {"target", Array::kTarget},
                                    {"first_moment", Array::kFirstMoment},
                                    {"second_moment", Array::kSecondMoment}}) {
    Parameters values = archive.loading() ? Parameters(network_.parameter_count()) : Read(array);
    archive.Fixed(name, std::span(values));
    if (archive.loading()) backend_->Write(array, values);
  }
  if (archive.loading()) DrawNoise(Array::kOnline);
}

}  // namespace dqn
