#include "dqn/agent/dqn_agent.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "dqn/agent/dead_units.h"
#include "dqn/agent/warmup_stats.h"
#include "dqn/base/error.h"
#include "dqn/replay/uniform_sampler.h"

namespace dqn {

// Algorithm 1 of Mnih et al. (2015), for the steps from one update to the next. Updates read the
// replay as it stood before this round, so that they can run beside the emulators. The weights
// change only once the round's last actions are chosen.
void DqnAgent::Round() {
  round_start_step_ = actor_.steps();
  const StepRange steps{actor_.steps(), actor_.steps() + std::ssize(experience_)};
  const int64_t updates = PrepareUpdates(steps);
  const int64_t after_warmup = steps.end - options_.warmup_steps;
  const int last = round_steps_per_env() - 1;
  const bool early_gradient = updates > 0 && last > 0;

  std::vector<int> actions;
  pool_.Both(
      [&] {
        for (int step = 0; step < last; ++step) Execute(ChooseActions(), step);
        actions = ChooseActions();
      },
      [&] {
        if (early_gradient) ComputeGradient(after_warmup);
      });
  pool_.Both([&] { Execute(actions, last); },
             [&] {
               for (int64_t i = 0; i < updates; ++i) {
                 if (i > 0 || !early_gradient) ComputeGradient(after_warmup);
                 ApplyGradient(after_warmup);
               }
               learner_.SyncTarget(steps.Due(options_.learner.target_sync_steps));
             });
  NoteResults();
  Remember();
  AverageWeights(steps);
}

// "With probability epsilon select a random action, otherwise select argmax Q."
std::vector<int> DqnAgent::ChooseActions() {
  if (custom_exploration_ && !ActsAtRandom()) {
    return CallUserCode(
        [&] { return AskCustomRule(); },
        [&] { return fmt::format("exploration failed at step {}", actor_.steps() + 1); });
  }
  std::vector<int> actions(actor_.envs());
  std::vector<int> greedy_envs;
  for (int env = 0; env < actor_.envs(); ++env) {
    Random random = ExplorationDraws(env);
    const std::optional<int> action =
        Explore(Epsilon(), spec_.action_count(), actor_.stack(env).mask(), random);
    action ? void(actions[env] = *action) : greedy_envs.push_back(env);
  }
  if (greedy_envs.empty()) return actions;
  const float* outputs = learner_.Outputs(actor_.States(greedy_envs)).data();
  for (const int env : greedy_envs) {
    actions[env] = QRow(network_.head, outputs, actor_.stack(env).mask()).Greedy();
    outputs += network_.head.outputs();
  }
  return actions;
}

// "Execute action a in the emulator and observe reward r and image x."
void DqnAgent::Execute(const std::vector<int>& actions, int step_of_round) {
  actor_.Step(actions,
              std::span(experience_).subspan(step_of_round * actions.size(), actions.size()));
}

// "Store the transition in D."
void DqnAgent::Remember() {
  pool_.ForIf(spec_.frame.pixel_bytes() > 0, actor_.envs(), [&](int env) {
    for (size_t i = env; i < experience_.size(); i += actor_.envs()) {
      replay_.Append(env, experience_[i]);
    }
  });
  if (priorities_) priorities_->CatchUp();
  for (int i = 0; i < std::ssize(experience_); ++i) {
    const Experience& step = experience_[i];
    stats_.AddStep(step);
    scaler_.AddStep(i % actor_.envs(), step);
    if (step.reward != 0) search_.NoteReward(actor_.steps());
  }
}

// "Sample a random minibatch of transitions from D", and differentiate its loss.
void DqnAgent::ComputeGradient(int64_t steps_after_warmup) {
  const Random random(seed_, Purpose::kReplaySample, learner_.updates());
  const int count = options_.learner.batch_size;
  slots_ =
      priorities_ ? priorities_->Sample(count, random) : SampleUniformly(replay_, count, random);
  replay_.Gather(slots_, HorizonAt(steps_after_warmup), batch_);
  if (priorities_) priorities_->Weigh(slots_, steps_after_warmup, batch_);
  learner_.SetTargetRule(options_.learner.target.Get(steps_after_warmup));
  learner_.ComputeGradient(batch_);
}

// "Perform a gradient descent step."
void DqnAgent::ApplyGradient(int64_t steps_after_warmup) {
  learner_.ApplyGradient(steps_after_warmup);
  if (priorities_ || learner_.has_custom_loss()) NoteResults();
}

void DqnAgent::NoteResults() {
  for (const UpdateResult& update : learner_.TakeResults()) {
    stats_.AddUpdate(update, scaler_.unit());
    for (size_t i = 0; priorities_ && i < slots_.size(); ++i) {
      priorities_->SetPriority(slots_[i], update.samples[i].priority);
    }
  }
}

Horizon DqnAgent::HorizonAt(int64_t steps_after_warmup) const {
  return {options_.replay.gamma.At(steps_after_warmup),
          options_.replay.n_step.At(steps_after_warmup), scaler_.unit()};
}

// Q-values that mean something already are kept through a change of unit, as in PopArt (van Hasselt
// et al. 2016). Logits cannot be rescaled: their support stretches, which keeps the greedy actions.
void DqnAgent::UpdateRewardUnit() {
  const double old_unit = scaler_.unit();
  const bool keep_values = scaler_.has_unit() || pretrained_ != 0;
  scaler_.UpdateUnit(replay_);
  if (keep_values && scaler_.unit() != old_unit &&
      network_.head.readout.kind == Readout::Kind::kMean) {
    const auto factor = static_cast<float>(old_unit / scaler_.unit());
    learner_.ScaleOutputs(factor);
    average_.ScaleOutputs(network_, factor);
  }
}

std::vector<float> DqnAgent::ComputeQValues(const Stacks& states) {
  std::vector<float> q = QValuesOf(network_.head, learner_.Outputs(states));
  for (float& value : q) value *= static_cast<float>(scaler_.unit());
  return q;
}

void DqnAgent::AverageWeights(StepRange steps) {
  if (steps.Due(WeightAverage::kEverySteps) > 0 && average_.LooksBack(steps.end)) {
    average_.Add(learner_.weights(), steps.end);
  }
}

bool DqnAgent::ActsAtRandom() const {
  return actor_.steps() < options_.warmup_steps && pretrained_ == 0;
}

double DqnAgent::Epsilon() const {
  if (ActsAtRandom()) return 1;
  const int64_t step = actor_.steps();
  return options_.exploration.At(search_.Started(step) ? search_.StepsAfterFirstReward(step)
                                                       : step - options_.warmup_steps);
}

// The same draws give the same random action, which is how a search holds it.
Random DqnAgent::ExplorationDraws(int env) const {
  int64_t step = actor_.steps();
  if (search_.Started(step)) step = RewardSearch::HoldStart(seed_, step, env, actor_.envs());
  return {seed_, Purpose::kExploration, static_cast<uint64_t>(step + env)};
}

std::vector<int> DqnAgent::AskCustomRule() {
  const int count = spec_.action_count();
  std::vector<int> envs(actor_.envs());
  std::ranges::iota(envs, 0);
  std::vector<uint8_t> masks(envs.size() * count, 1);
  for (const int env : envs) {
    if (const uint8_t* mask = actor_.stack(env).mask()) {
      std::copy_n(mask, count, &masks[env * count]);
    }
  }
  std::vector<int> actions = custom_exploration_(
      {actor_.steps(), Epsilon(), Random(seed_, Purpose::kExploration, actor_.steps()).Bits(),
       actor_.envs(), ComputeQValues(actor_.States(envs)), masks});
  if (actions.size() != envs.size()) {
    throw InputError("it gave {} actions for {} environments", actions.size(), envs.size());
  }
  for (const int env : envs) {
    if (actions[env] < 0 || actions[env] >= count || masks[env * count + actions[env]] == 0) {
      throw InputError("it chose action {} of {}, which is not allowed", actions[env], count);
    }
  }
  return actions;
}

// Returns how many are due. The first of all fixes how inputs are scaled.
int64_t DqnAgent::PrepareUpdates(StepRange steps) {
  if (steps.end <= options_.warmup_steps || !replay_.HasAnyTransition()) return 0;
  if (learner_.updates() == 0 && learner_.input_stats() == InputStats::Neutral(spec_.frame)) {
    learner_.SetInputStats(MeasureInputs(replay_, network_.options.subtract_background));
  }
  UpdateRewardUnit();
  return StepRange{std::max(steps.begin, options_.warmup_steps), steps.end}.Due(
      options_.learn_every_steps);
}

DqnAgent::DqnAgent(const DqnOptions& options, uint64_t seed, Environments envs,
                   const DeviceOptions& device, ThreadPool& pool)
    : options_(options),
      seed_(seed),
      pool_(pool),
      spec_(envs.at(0)->spec()),
      network_(options.NetworkFor(spec_)),
      replay_(options.ReplayForAllPhases(), network_.stack, static_cast<int>(envs.size()),
              spec_.action_count()),
      actor_(options.actor, std::move(envs), network_.stack, seed, pool),
      learner_(options.learner, network_, seed, device, pool),
      average_(options.average_weights),
      search_(options.search_after_steps),
      scaler_(options, /*has_custom_loss=*/false),
      stats_(spec_.actions, options.replay.gamma.GetMax(), options.divergence_factor) {
  constexpr int64_t kMaxStepsPerEnv = 16;
  const int64_t steps_per_env = options.learn_every_steps / actor_.envs();
  experience_.resize(std::clamp<int64_t>(steps_per_env, 1, kMaxStepsPerEnv) * actor_.envs());
  options_.policy.network = network_.options;
  if (options.priority.prioritized) priorities_.emplace(options.priority, replay_);
  learner_.SetWeights(network_.InitialParameters(seed));
  learner_.KeepFrames(replay_);
  learner_.KeepFrames(actor_.frames());
}

void DqnAgent::SetCustomRules(const CustomRules& rules) {
  learner_.SetCustomLoss(rules.loss);
  custom_exploration_ = rules.explore;
  scaler_ = RewardScaler(options_, learner_.has_custom_loss());
}

void DqnAgent::InitFrom(const Policy& policy) {
  if (policy.linear()) throw InputError("init_from: the policy is linear, and has no network");
  policy.RequireFit(spec_);
  const Readout& readout = policy.settings.network.readout;
  if (readout.kind == Readout::Kind::kSoftmax) scaler_.SetSupport(readout);
  const auto describe_shape = [](const NetworkOptions& network, double unit) {
    Settings values = ValuesOf(network);
    values.merge(ValuesOf(network.readout));
    values["readout_min"] = fmt::format("{:.5g}", network.readout.min * unit);
    values["readout_max"] = fmt::format("{:.5g}", network.readout.max * unit);
    for (const char* name :
         {"weight_init", "noisy_sigma", "noisy_evaluation", "conv_gradient_scale"}) {
      values.erase(name);
    }
    return values;
  };
  const Settings expected = describe_shape(network_.options, scaler_.unit());
  for (const auto& [name, actual] : describe_shape(policy.settings.network, 1)) {
    if (expected.at(name) == actual) continue;
    throw InputError(
        "init_from: the policy has {} = {}, and this run {}; leave out the options of the network "
        "and the loss, which then come from the policy",
        name, actual, expected.at(name));
  }
  learner_.SetWeights(policy.parameters);
  if (readout.kind == Readout::Kind::kMean) {
    learner_.ScaleOutputs(static_cast<float>(1 / scaler_.unit()));
  }
  learner_.SetInputStats(policy.input);
  pretrained_ = 1;
  pretraining_steps_ = policy.pretraining_steps + policy.steps;
}

AgentStatus DqnAgent::status() const {
  return {.steps = actor_.steps(),
          .frames = actor_.steps() * spec_.frames_per_step,
          .updates = learner_.updates(),
          .replay_bytes = replay_.bytes(),
          .warming_up = actor_.steps() < options_.warmup_steps};
}

Policy DqnAgent::policy() const {
  Policy policy = Policy::For(options_.policy, spec_);
  policy.steps = actor_.steps();
  policy.parameters = average_.With(learner_.weights(), actor_.steps());
  policy.input = learner_.input_stats();
  policy.pretraining_steps = pretraining_steps_;
  // A policy's Q-values are in the environment's units.
  const auto unit = static_cast<float>(scaler_.unit());
  Readout& readout = policy.settings.network.readout;
  readout.min *= unit;
  readout.max *= unit;
  if (readout.kind == Readout::Kind::kMean) network_.ScaleOutputs(policy.parameters, unit);
  return policy;
}

Metrics DqnAgent::Measure() {
  const double dead_units = learner_.updates() == 0
                                ? NAN
                                : MeasureDeadUnitFraction(learner_, replay_, seed_, actor_.steps());
  Metrics metrics = {
      {"epsilon", Epsilon()}, {"dead_units", dead_units}, {"held_out_q", HeldOutValue()}};
  stats_.AppendTo(metrics);
  return metrics;
}

void DqnAgent::CheckHealth() {
  if (learner_.updates() == 0 || options_.divergence_factor == 0) return;
  CheckForDeadLayer(learner_, replay_, seed_, actor_.steps());
}

// Figure 2 of Mnih et al. (2013): it rises smoothly while scores are still noise.
double DqnAgent::HeldOutValue() {
  constexpr size_t kStatesPerPass = 32;
  double sum = 0;
  const size_t state_bytes = network_.stack.bytes();
  for (std::span<const uint8_t> left = held_out_; !left.empty();) {
    const size_t bytes = std::min(left.size(), kStatesPerPass * state_bytes);
    const PlainFrames states(left.first(bytes), spec_.frame);
    const std::vector<float> q = ComputeQValues(states.All());
    for (auto row = q.begin(); row != q.end(); row += spec_.action_count()) {
      sum += *std::max_element(row, row + spec_.action_count());
    }
    left = left.subspan(bytes);
  }
  return sum * static_cast<double>(state_bytes) / static_cast<double>(held_out_.size());
}

void DqnAgent::State(Archive& archive) {
  archive("pretrained", pretrained_);
  if (archive.Contains("pretraining_steps")) archive("pretraining_steps", pretraining_steps_);
  archive.Scope("learner", learner_);
  archive.Scope("weight_average", average_, network_.parameter_count());
  archive.Scope("reward_search", search_);
  archive.Scope("reward_scaler", scaler_);
  archive.Scope("stats", stats_);
  archive.Scope("replay", replay_);
  Archive::Require(learner_.updates() == 0 || replay_.HasAnyTransition(), "entries");
  if (priorities_) archive.Scope("priorities", *priorities_);
  archive.Scope("actor", actor_);
  if (!archive.loading()) return;
  for (int env = 0; env < actor_.envs(); ++env) {
    if (!actor_.restarted(env)) continue;
    replay_.CutEpisode(env);
    scaler_.EndEpisode(env);
  }
  if (priorities_) priorities_->CatchUp();
}

}  // namespace dqn
