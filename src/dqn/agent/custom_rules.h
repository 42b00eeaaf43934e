// A loss and an exploration rule that are given at run time, as the Python package's users do.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "dqn/base/batch.h"
#include "dqn/model/network.h"

namespace dqn {

struct LossInput {
  const Batch& batch;
  const Network& network;

  // A network's outputs through its head, [state][action][atom]. A pass that the run's own target
  // does not need is made when it is asked for.
  std::function<std::vector<float>(bool next_states, bool target_network)> atoms;
};

struct LossOutput {
  std::vector<float> gradient;  // At the online network's atoms for the states.
  std::vector<float> losses;    // By state, for the log and as priorities. May be empty.
};

struct ExplorationInput {
  int64_t step;
  double epsilon;  // What the schedule says.
  uint64_t seed;   // For this step.
  int envs;
  std::span<const float> q;        // [env][action]
  std::span<const uint8_t> masks;  // The same; 1 if the action is allowed.
};

// Either may be empty. They may be called on any thread, and at the same time as each other.
struct CustomRules {
  std::function<LossOutput(const LossInput&)> loss;
  std::function<std::vector<int>(const ExplorationInput&)> explore;
};

}  // namespace dqn
