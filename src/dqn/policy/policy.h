// A trained agent, and all that is needed to act with it. docs/formats.md describes its file.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "dqn/env/environment.h"
#include "dqn/model/network.h"
#include "dqn/policy/safetensors.h"
#include "dqn/policy/screen_features.h"

namespace dqn {

struct PolicySettings {
  EnvOptions env;
  NetworkOptions network;
  std::string eval_protocol;
  FeatureSet linear_features = FeatureSet::kNone;  // Any other takes the network's place.

  void Describe(Options& options);
};

class PolicyActor;

struct Policy {
  PolicySettings settings;
  FrameShape frame;
  Names actions;
  int64_t steps = 0;  // Of training.
  Parameters parameters = {};
  InputStats input = InputStats::Neutral(frame);
  Spaces spaces = {};
  int64_t pretraining_steps = 0;  // Of the policies that its run descends from through init_from.

  // With no weights yet.
  static Policy For(const PolicySettings& settings, const EnvSpec& spec);

  bool linear() const { return settings.linear_features != FeatureSet::kNone; }
  StackShape stack() const {
    return {frame, linear() ? 1 : settings.network.stack_frames, settings.network.stack_padding};
  }
  // Not for a linear policy.
  Network network() const { return {settings.network, frame, static_cast<int>(actions.size())}; }

  PolicyActor actor() const;  // See policy_actor.h.

  // Equal for equal weights, on any machine.
  std::string WeightsHash() const;

  // Throws an InputError unless the policy can play in such an environment.
  void RequireFit(const EnvSpec& spec) const;
};

// Calls visit(name, shape, index of its first parameter) for each tensor of parameters, in order.
using TensorVisitor = std::function<void(const std::string&, const std::vector<int64_t>&, size_t)>;
void ForEachTensor(const Policy& policy, const TensorVisitor& visit);

inline constexpr size_t kMaxPolicyBytes = Network::kMaxParameters * sizeof(float) + (4 << 20);

// For a stored `env` value. An ale_py: id was once Gymnasium's environment, and is now our
// emulator.
std::string MigrateEnvId(const std::string& env);

std::string SerializePolicy(const Policy& policy);
void SavePolicy(const Policy& policy, const std::filesystem::path& path);

// Both throw an InputError for anything but a whole policy.
Policy ParsePolicy(std::string_view bytes);
Policy LoadPolicy(const std::filesystem::path& path);

// Checks all but the format and the checksum.
Policy PolicyFrom(const TensorFile& file);

}  // namespace dqn
