#include "dqn/agent/sarsa_agent.h"

#include <algorithm>
#include <cmath>

#include "dqn/agent/warmup_stats.h"
#include "dqn/base/error.h"

namespace dqn {
namespace {

constexpr int64_t kMaxWarmupFrames = 100'000;

void RefuseUnusedOptions(const DqnOptions& given) {
  DqnOptions used;
  used.policy.env = given.policy.env;
  used.actor = given.actor;
  used.exploration = given.exploration;
  used.replay.gamma = given.replay.gamma;
  used.learner.learning_rate = given.learner.learning_rate;
  used.warmup_steps = given.warmup_steps;
  used.divergence_factor = given.divergence_factor;
  const Settings expected = ValuesOf(used);
  for (const auto& [name, value] : ValuesOf(given)) {
    if (value == expected.at(name)) continue;
    throw InputError("agent sarsa has no use for {}; start from --preset sarsa, and leave it out",
                     name);
  }
}

Policy ZeroPolicy(FeatureSet set, const DqnOptions& shared, const EnvSpec& spec) {
  RefuseUnusedOptions(shared);
  if (spec.frame.bytes() != spec.frame.plane_bytes()) {
    throw InputError("agent sarsa needs one plain image, which {} does not give", spec.name);
  }
  Policy policy = Policy::For(shared.policy, spec);
  policy.settings.linear_features = set;
  if (spec.actions.size() * FeatureCount(set) > Network::kMaxParameters) {
    throw InputError("{} has too many actions for these sarsa_features", spec.name);
  }
  policy.parameters.resize(spec.actions.size() * FeatureCount(set));
  return policy;
}

}  // namespace

void SarsaOptions::Describe(Options& options) {
  options.Section("Sarsa");
  options.AddChoice("sarsa_features", features, {"basic", "bass"},
                    "Colours in tiles of the screen; bass adds every pair of them.");
  options.Add("sarsa_lambda", lambda, {0, 1}, "Decay of the eligibility traces, on top of gamma.");
}

void SarsaAgent::Round() {
  actor_.Step(actions_, experience_);
  for (const Experience& step : experience_) stats_.AddStep(step);
  if (warming_up()) return WarmUp();
  for (int env = 0; env < actor_.envs(); ++env) Learn(env);
}

void SarsaAgent::Learn(int env) {
  Episode& episode = episodes_[env];
  const Experience& step = experience_[env];
  if (reward_unit_ == 0) reward_unit_ = std::abs(step.reward);
  const double gamma = shared_.replay.gamma.At(actor_.steps() - shared_.warmup_steps);
  const float value = Value(episode.features, step.action);
  float target = step.reward == 0 ? 0 : step.reward / reward_unit_;
  ActiveFeatures next;
  if (step.end != EpisodeEnd::kTerminal) {
    next =
        FeaturesOf(step.end == EpisodeEnd::kNone ? actor_.stack(env).newest() : step.final_frame);
    actions_[env] = Choose(next, env, false);
    target += static_cast<float>(gamma) * Value(next, actions_[env]);
  }
  const float error = target - value;
  const SampleResult sample{value, target, 0.5f * error * error, 0};
  stats_.AddUpdate(
      {{sample}, std::abs(error) * std::sqrt(static_cast<float>(episode.features.size()))});

  most_active_ = std::max<int64_t>(most_active_, std::ssize(episode.features));
  const auto step_size =
      static_cast<float>(shared_.learner.learning_rate / static_cast<double>(most_active_));
  for (int action = 0; action < std::ssize(episode.traces); ++action) {
    Traces& traces = episode.traces[action];
    traces.Decay(static_cast<float>(gamma * options_.lambda));
    if (action == step.action) traces.Replace(episode.features);
    traces.AddTo(&policy_.parameters[action * FeatureCount(options_.features)], step_size * error);
  }
  ++updates_;
  episode.features = std::move(next);
  if (step.end != EpisodeEnd::kNone) StartEpisode(env);
}

// Epsilon-greedy. Ties are broken at random, since all values start at 0.
int SarsaAgent::Choose(const ActiveFeatures& features, int env, bool starting) const {
  Random random(seed_, Purpose::kExploration, actor_.steps() + env, starting ? 1 : 0);
  const int count = actor_.spec().action_count();
  if (const auto action = Explore(Epsilon(), count, nullptr, random)) return *action;
  std::vector<float> values(count);
  for (int action = 0; action < count; ++action) values[action] = Value(features, action);
  const float best = std::ranges::max(values);
  std::vector<uint8_t> is_best;
  for (const float value : values) is_best.push_back(value < best ? 0 : 1);
  return *Explore(1, count, is_best.data(), random);
}

void SarsaAgent::StartEpisode(int env) {
  episodes_[env] = {warming_up() ? ActiveFeatures() : FeaturesOf(actor_.stack(env).newest()),
                    std::vector<Traces>(policy_.actions.size())};
  actions_[env] = Choose(episodes_[env].features, env, true);
}

void SarsaAgent::WarmUp() {
  for (int env = 0; env < actor_.envs(); ++env) warmup_frames_->Append(env, experience_[env]);
  if (actor_.steps() >= shared_.warmup_steps) {
    policy_.input = MeasureInputs(*warmup_frames_, true);
    warmup_frames_.reset();
  }
  for (int env = 0; env < actor_.envs(); ++env) StartEpisode(env);
}

double SarsaAgent::Epsilon() const {
  return warming_up() ? 1 : shared_.exploration.At(actor_.steps() - shared_.warmup_steps);
}

ActiveFeatures SarsaAgent::FeaturesOf(std::span<const uint8_t> frame) const {
  return FindFeatures(options_.features, policy_.frame, frame, policy_.input.background);
}

float SarsaAgent::Value(const ActiveFeatures& features, int action) const {
  return LinearValue(options_.features, policy_.parameters, action, features);
}

SarsaAgent::SarsaAgent(const SarsaOptions& options, const DqnOptions& shared, uint64_t seed,
                       Environments envs, ThreadPool& pool)
    : options_(options),
      shared_(shared),
      seed_(seed),
      policy_(ZeroPolicy(options.features, shared, envs.at(0)->spec())),
      actor_(shared.actor, std::move(envs), policy_.stack(), seed, pool),
      stats_(policy_.actions, shared.replay.gamma.GetMax(), shared.divergence_factor),
      warmup_frames_(std::in_place, ReplayOptions{kMaxWarmupFrames}, policy_.stack(), actor_.envs(),
                     actor_.spec().action_count()),
      episodes_(actor_.envs()),
      actions_(actor_.envs()),
      experience_(actor_.envs()) {
  for (int env = 0; env < actor_.envs(); ++env) StartEpisode(env);
}

void SarsaAgent::InitFrom(const Policy& policy) {
  policy.RequireFit(actor_.spec());
  if (policy.settings.linear_features != options_.features) {
    throw InputError("init_from: the policy does not have this run's sarsa_features");
  }
  policy_.parameters = policy.parameters;
  policy_.input = policy.input;
  for (int env = 0; env < actor_.envs(); ++env) StartEpisode(env);
}

AgentStatus SarsaAgent::status() const {
  return {.steps = actor_.steps(),
          .frames = actor_.steps() * actor_.spec().frames_per_step,
          .updates = updates_,
          .replay_bytes = warming_up() ? warmup_frames_->bytes() : 0,
          .warming_up = warming_up()};
}

Policy SarsaAgent::policy() const {
  Policy policy = policy_;
  policy.steps = actor_.steps();
  return policy;
}

Metrics SarsaAgent::Measure() {
  Metrics metrics = {{"epsilon", Epsilon()}};
  stats_.AppendTo(metrics);
  return metrics;
}

void SarsaAgent::State(Archive& archive) {
  archive("updates", updates_);
  archive("most_active", most_active_);
  Archive::Require(
      most_active_ > 0 && updates_ >= 0 && updates_ <= 2 * static_cast<int64_t>(kMaxSteps),
      "updates");
  archive("reward_unit", reward_unit_);
  archive.Fixed("weights", std::span(policy_.parameters));
  archive.Scope("input", policy_.input, policy_.frame);
  if (warming_up()) archive.Scope("warmup_frames", *warmup_frames_);
  archive.Scope("stats", stats_);
  archive.Fixed("next_actions", std::span(actions_));
  for (Episode& episode : episodes_) {
    for (Traces& traces : episode.traces) {
      archive.Scope("traces", traces, FeatureCount(options_.features));
    }
  }
  archive.Scope("actor", actor_);
  for (int env = 0; env < actor_.envs() && archive.loading(); ++env) {
    Archive::Require(actions_[env] >= 0 && actions_[env] < actor_.spec().action_count(),
                     "next_actions");
    if (!warming_up()) episodes_[env].features = FeaturesOf(actor_.stack(env).newest());
    if (actor_.restarted(env)) StartEpisode(env);
  }
}

}  // namespace dqn
