#include "dqn/sweep/costs.h"

#include <fmt/format.h>

#include <algorithm>

#include "dqn/base/stopwatch.h"
#include "dqn/base/system.h"
#include "dqn/run/make_agent.h"

namespace dqn {
namespace {

constexpr size_t kMaxTimedVariants = 8;
constexpr double kTimingSeconds = 0.5;

// On one core of this machine, early in learning.
double MeasureSecondsPerStep(Config config, const EnvCatalog& catalog) {
  config.dqn.warmup_steps = std::min<int64_t>(config.dqn.warmup_steps, 500);
  config.stop.steps = 10'000;
  config.device = {};
  OptionsOf(config).Apply({{"learning_rate", "0"}});  // So that it cannot diverge.
  ThreadPool pool(1);
  const std::unique_ptr<Agent> agent = MakeAgent(config, catalog.make, {}, pool).agent;
  while (agent->status().warming_up) agent->Round();
  agent->Round();  // The first update also measures the inputs.
  const int64_t first_step = agent->status().steps;
  const Stopwatch clock;
  do {
    agent->Round();
  } while (clock.seconds() < kTimingSeconds);
  return clock.seconds() / static_cast<double>(agent->status().steps - first_step);
}

// Variants with equal keys do the same work in a step.
std::string GetSpeedKey(const Config& config) {
  const DqnOptions& options = config.dqn;
  const Settings values = ValuesOf(config);
  std::string key = GetMemoryProfileKey(config);
  for (const char* name :
       {"conv_filters", "hidden", "dueling", "dueling_streams", "noisy", "target", "loss",
        "categorical_atoms", "quantiles", "hl_gauss_bins", "optimizer", "sarsa_features"}) {
    key += values.at(name) + '\n';
  }
  return key + fmt::format("{} {} {} {}", options.actor.envs, options.learner.batch_size,
                           options.learn_every_steps, options.priority.prioritized);
}

struct SpeedEstimate {
  std::vector<double> seconds_per_step;  // By variant.
  size_t timed_count = 0;
  size_t distinct_count = 0;
};

// Times evenly spaced ones of the variants that differ in speed. The others get their mean.
SpeedEstimate EstimateSpeeds(std::span<const SweepRun> runs, size_t runs_per_variant,
                             const EnvCatalog& catalog) {
  std::map<std::string, std::vector<size_t>> variants_by_key;
  for (size_t variant = 0; variant < runs.size() / runs_per_variant; ++variant) {
    variants_by_key[GetSpeedKey(runs[variant * runs_per_variant].config)].push_back(variant);
  }
  SpeedEstimate estimate{std::vector<double>(runs.size() / runs_per_variant), 0,
                         variants_by_key.size()};
  const size_t stride = (estimate.distinct_count + kMaxTimedVariants - 1) / kMaxTimedVariants;
  double total_seconds = 0;
  for (size_t index = 0; const auto& [key, variants] : variants_by_key) {
    if (index++ % stride != 0) continue;
    const double seconds =
        MeasureSecondsPerStep(runs[variants[0] * runs_per_variant].config, catalog);
    for (const size_t variant : variants) estimate.seconds_per_step[variant] = seconds;
    total_seconds += seconds;
    ++estimate.timed_count;
  }
  std::ranges::replace(estimate.seconds_per_step, 0.0,
                       total_seconds / static_cast<double>(estimate.timed_count));
  return estimate;
}

}  // namespace

Costs::Costs(const Sweep& sweep, const EnvCatalog& catalog)
    : sweep_(sweep), catalog_(catalog), program_bytes_(ResidentMemoryBytes()) {}

const MemoryNeed& Costs::GetEstimate(const SweepRun& run) {
  const size_t group_index = run.index / sweep_.seeds.size();
  if (estimates_.contains(group_index)) return estimates_.at(group_index);
  const Config& config = run.config;
  const std::string key = GetMemoryProfileKey(config);
  if (!profiles_.contains(key)) {
    ThreadPool pool(1);
    Environments envs = MakeEnvironments(catalog_.make, config.dqn.policy.env, 1, pool);
    const RandomPlay sample(*envs[0], GetStackShape(config, envs[0]->spec()));
    MemoryProfile profile = MeasureMemoryProfile(config, envs[0]->spec(), sample);
    MeasureInstances(config, catalog_.make, pool, envs, profile);
    // A user's environment has loaded its libraries into this process by now.
    if (profile.spec.built_in) profile.process_bytes = program_bytes_ + std::ssize(sample.states);
    profiles_.emplace(key, std::move(profile));
  }
  return estimates_[group_index] = EstimateMemory(config, profiles_.at(key));
}

int64_t Costs::EstimateHostBytes(const SweepRun& run) {
  const MemoryNeed& estimate = GetEstimate(run);
  // Later screens are often busier than the first.
  return estimate.fixed_bytes + estimate.replay_bytes() * 3 / 2;
}

std::string Costs::Describe(std::span<const SweepRun> runs) {
  constexpr int64_t kPolicyFiles = 10;
  int64_t max_host_bytes = 0;
  int64_t max_gpu_bytes = 0;
  int64_t max_checkpoint_bytes = 0;
  int64_t disk_bytes = 0;
  for (const SweepRun& run : runs) {
    max_host_bytes = std::max(max_host_bytes, EstimateHostBytes(run));
    const MemoryNeed& estimate = GetEstimate(run);
    max_gpu_bytes = std::max(max_gpu_bytes, estimate.gpu_bytes);
    const int64_t checkpoint_bytes = estimate.replay_bytes() + 4 * estimate.parameter_bytes;
    max_checkpoint_bytes = std::max(max_checkpoint_bytes, checkpoint_bytes);
    disk_bytes +=
        kPolicyFiles * estimate.parameter_bytes + (sweep_.drop_replay ? 0 : 2 * checkpoint_bytes);
  }
  const size_t runs_per_variant = runs.size() / sweep_.variants.size();
  const SpeedEstimate speeds = EstimateSpeeds(runs, runs_per_variant, catalog_);
  double core_hours = 0;
  for (const SweepRun& run : runs) {
    const StopRule& stop = run.config.stop;
    const double seconds_per_step = speeds.seconds_per_step[run.index / runs_per_variant];
    core_hours += std::min(static_cast<double>(stop.steps) * seconds_per_step / 3600,
                           stop.minutes / 60 * std::max(run.config.device.threads, 1));
  }
  return fmt::format(
      "runs: {}\n"
      "core-hours: about {:.3g}, without evaluations, from timing {} of {} distinct workloads on "
      "the first game, on one core here\n"
      "memory: up to {} for each run{}\n"
      "disk: about {} in the end, and up to {} for each run while it trains\n",
      runs.size(), core_hours, speeds.timed_count, speeds.distinct_count, SizeText(max_host_bytes),
      max_gpu_bytes > 0 ? fmt::format(", and {} on its GPU", SizeText(max_gpu_bytes)) : "",
      SizeText(disk_bytes), SizeText(3 * max_checkpoint_bytes));
}

}  // namespace dqn
