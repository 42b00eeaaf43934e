#include "dqn/run/memory_estimate.h"

#include <algorithm>

#include "dqn/base/system.h"

namespace dqn {
namespace {

int CountMeasuredInstances(const Config& config) {
  constexpr int kMaxInstances = 8;
  return std::min(config.dqn.actor.envs, kMaxInstances);
}

// The histogram of each pixel's values, from which the background is found.
int64_t GetBackgroundBytes(const FrameShape& frame) {
  return static_cast<int64_t>(frame.pixel_bytes() * 256 * sizeof(uint16_t));
}

void AddSarsaMemory(const Config& config, const EnvSpec& spec, MemoryNeed& need) {
  constexpr int64_t kCopies = 4;  // To learn, and three to save or evaluate.
  need.parameter_bytes = spec.action_count() *
                         static_cast<int64_t>(FeatureCount(config.sarsa.features) * sizeof(float));
  need.fixed_bytes += kCopies * need.parameter_bytes + GetBackgroundBytes(spec.frame);
  need.replay_steps = std::min(need.replay_steps, config.dqn.warmup_steps);
}

void AddCpuMemory(const DqnOptions& options, const Network& network, const PassProfile& profile,
                  MemoryNeed& need) {
  constexpr int64_t kCopies = 6;      // Five arrays, and the average or the noisy weights.
  constexpr int kHeldOutStates = 32;  // The acting pass runs these too.
  const int batch_size = options.learner.batch_size;
  need.fixed_bytes +=
      kCopies * need.parameter_bytes + EstimateCpuPassBytes(network, profile, batch_size, true) +
      EstimateCpuPassBytes(network, profile, batch_size, false) +
      EstimateCpuPassBytes(network, profile, std::max(options.actor.envs, kHeldOutStates), false);
}

void AddCudaMemory(const DqnOptions& options, const Network& network, MemoryNeed& need) {
  // The context, cuBLAS and its workspaces.
  constexpr int64_t kHostRuntimeBytes = 500'000'000;
  constexpr int64_t kDeviceRuntimeBytes = 700'000'000;
  constexpr int64_t kDeviceCopies = 5;
  const int batch_size = options.learner.batch_size;
  const int64_t capacity = options.replay.replay_capacity;
  const auto frame_bytes = static_cast<int64_t>(network.stack.frame.bytes());
  // Pinned memory holds the frames that one update samples for the first time.
  const int64_t staged_frames =
      std::min(need.replay_steps, int64_t{2} * batch_size * network.stack.frames);
  need.fixed_bytes += kHostRuntimeBytes + need.parameter_bytes + staged_frames * frame_bytes +
                      capacity * int64_t{sizeof(FrameId)};
  need.gpu_bytes = kDeviceRuntimeBytes + kDeviceCopies * need.parameter_bytes +
                   capacity * frame_bytes + 2 * EstimateCudaPassBytes(network, batch_size) +
                   EstimateCudaPassBytes(network, std::max(batch_size, options.actor.envs));
}

}  // namespace

StackShape GetStackShape(const Config& config, const EnvSpec& spec) {
  if (config.agent == AgentKind::kSarsa) return {spec.frame, 1};
  return config.dqn.NetworkFor(spec).stack;
}

std::string GetMemoryProfileKey(const Config& config) {
  const Settings values = ValuesOf(config);
  std::string key = std::to_string(CountMeasuredInstances(config));
  for (const auto& [name, value] : ValuesOf(config.dqn.policy.env)) key += '\n' + value;
  for (const char* name :
       {"agent", "stack_frames", "conv_kernels", "conv_strides", "conv_padding"}) {
    key += '\n' + values.at(name);
  }
  return key + '\n';
}

MemoryProfile MeasureMemoryProfile(const Config& config, const EnvSpec& spec,
                                   const RandomPlay& sample) {
  constexpr int64_t kEmulatorBytes = 400'000;  // With the clone that prefetches resets.
  MemoryProfile profile{.spec = spec,
                        .process_bytes = ResidentMemoryBytes(),
                        .instance_bytes = spec.checksum.empty() ? 0 : kEmulatorBytes,
                        .replay_step_bytes = sample.bytes_per_replay_step};
  if (config.agent == AgentKind::kDqn) {
    profile.pass = MeasurePassProfile(config.dqn.NetworkFor(spec), sample.states);
  }
  return profile;
}

void MeasureInstances(const Config& config, const EnvFactory& make_env, ThreadPool& pool,
                      Environments& envs, MemoryProfile& profile) {
  const int instance_count = CountMeasuredInstances(config);
  if (profile.spec.built_in || instance_count == 1) return;
  const int64_t growth_bytes = MeasureMemoryGrowth([&] {
    envs = MakeEnvironments(make_env, config.dqn.policy.env, instance_count, pool, std::move(envs));
  });
  profile.instance_bytes = growth_bytes / (instance_count - 1);
}

MemoryNeed EstimateMemory(const Config& config, const MemoryProfile& profile) {
  const DqnOptions& options = config.dqn;
  const EnvSpec& spec = profile.spec;
  // Each environment has a frame stack, a transition in flight, and a replay shard's buffers.
  const auto env_buffer_bytes =
      static_cast<int64_t>(GetStackShape(config, spec).bytes() + 4 * spec.frame.bytes());
  MemoryNeed need{.fixed_bytes = profile.process_bytes +
                                 (options.actor.envs - 1) * profile.instance_bytes +
                                 options.actor.envs * env_buffer_bytes,
                  .replay_steps = std::min(options.replay.replay_capacity, config.stop.steps),
                  .bytes_per_replay_step = profile.replay_step_bytes};
  if (config.agent == AgentKind::kSarsa) {
    AddSarsaMemory(config, spec, need);
    return need;
  }
  constexpr int64_t kPolicyCopies = 7;  // A policy and its own back end, to evaluate or to save.
  const Network network = options.NetworkFor(spec);
  need.parameter_bytes = static_cast<int64_t>(network.parameter_count() * sizeof(float));
  need.fixed_bytes += kPolicyCopies * need.parameter_bytes;
  if (network.options.subtract_background) need.fixed_bytes += GetBackgroundBytes(spec.frame);
  if (config.device.device == "cuda") {
    AddCudaMemory(options, network, need);
  } else {
    AddCpuMemory(options, network, profile.pass, need);
  }
  if (options.priority.prioritized) {
    // Slots that the run will never fill have priorities too.
    const int64_t spare_slots = options.replay.replay_capacity - need.replay_steps;
    need.fixed_bytes += spare_slots * PrioritizedSampler::kBytesPerSlot;
    need.bytes_per_replay_step += PrioritizedSampler::kBytesPerSlot;
  }
  return need;
}

}  // namespace dqn
