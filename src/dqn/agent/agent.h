// All that the run loop knows of a learning algorithm.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "dqn/base/archive.h"
#include "dqn/env/actor.h"
#include "dqn/policy/policy.h"

namespace dqn {

// The same names, in the same order, for the whole of a run. NaN stands for "nothing yet".
using Metrics = std::vector<std::pair<std::string, double>>;

struct AgentStatus {
  int64_t steps = 0;
  int64_t frames = 0;
  int64_t updates = 0;
  int64_t replay_bytes = 0;
  bool warming_up = false;
};

class Agent {
 public:
  virtual ~Agent() = default;

  // Starts from a policy's weights. Throws an InputError if they do not fit.
  virtual void InitFrom(const Policy& policy) = 0;

  // Plays and learns for a few steps. If it throws, the agent must not be saved, unless that was a
  // UserCodeError and AbandonRound has been called since.
  virtual void Round() = 0;
  virtual void AbandonRound() = 0;

  virtual const Actor& actor() const = 0;
  virtual AgentStatus status() const = 0;
  virtual std::vector<GameResult> TakeGames() = 0;
  virtual Policy policy() const = 0;

  // Describes the steps since ClearMetrics. Neither affects what is learnt.
  virtual Metrics Measure() = 0;
  virtual void ClearMetrics() = 0;

  // Throws a DivergenceError if it can no longer learn. It does not affect what is learnt.
  virtual void CheckHealth() {}

  // Only between rounds.
  virtual void State(Archive& archive) = 0;
};

}  // namespace dqn
