// Scoring a policy as a user asks for it: by a protocol's name, and flags on top.
#pragma once

#include <optional>
#include <string>

#include "dqn/agent/evaluation.h"
#include "dqn/run/folder.h"

namespace dqn {

struct EvalSettings {
  Protocol protocol;
  int64_t seed = 0;
  bool noisy_evaluation = false;
  EnvOptions env;
  DeviceOptions device;

  void Describe(Options& options);
};

// The protocol beats the policy's own settings, and flags beat both. No policy is random play.
// Throws an InputError for a flag that changes an option which has no effect.
EvalSettings ResolveEvaluation(const Policy* policy, const Settings& flags,
                               const EnvCatalog& catalog);

struct Score {
  EvalSettings settings;
  Evaluation result;
  std::string weights_hash;  // Empty for random play.
  int64_t policy_steps = 0;

  std::string ToJson() const;
};

// Nothing if it was stopped.
std::optional<Score> ScorePolicy(const Policy* policy, const Settings& flags,
                                 const EnvCatalog& catalog,
                                 const std::function<bool()>& should_stop = nullptr);

// Scores a run's "final" or "best" policy, and keeps the result in its folder. False if stopped.
// Throws an InputError if the run has no best policy.
bool StoreScore(const RunFolder& folder, const std::string& which, const Settings& flags,
                const EnvCatalog& catalog, const std::function<bool()>& should_stop = nullptr);

// The JSON that StoreScore kept, unless the policy has changed since. It outlives a deleted policy.
// Nothing for "best" if the run has no best policy.
std::optional<std::string> StoredScore(const RunFolder& folder, const std::string& which);

}  // namespace dqn
