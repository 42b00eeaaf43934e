#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "dqn/backend/backend.h"
#include "dqn/policy/policy.h"

namespace dqn {

// Runs a policy on the CPU, on the calling thread. A state is a stack of frames, oldest first.
class QFunction {
 public:
  // With `keep_noise`, a noisy policy also offers ChooseNoisyAction. All else uses the mean
  // weights.
  explicit QFunction(const Policy& policy, const std::string& simd = "auto",
                     bool keep_noise = false);

  // A copy shares the weights, and may run on another thread.
  QFunction(const QFunction& other) : QFunction(other.model_) {}

  const StackShape& stack() const;

  // For states that lie back to back. Returns [state][action].
  std::vector<float> QValues(std::span<const uint8_t> states);

  // The best action that the state's own mask allows, or else `mask`.
  int Greedy(std::span<const uint8_t> state, const uint8_t* mask = nullptr);

  bool has_noise() const;

  // As Greedy, under one draw of weight noise from `random`. Requires has_noise().
  int ChooseNoisyAction(std::span<const uint8_t> state, const Random& random);

  // As Pass::Activations. Not for a linear policy.
  std::vector<float> Activations(std::span<const uint8_t> states, int layer);

 private:
  struct Model;

  explicit QFunction(std::shared_ptr<const Model> model);
  int ChooseBestAction(const float* outputs, std::span<const uint8_t> state,
                       const uint8_t* mask) const;
  std::span<const float> Outputs(std::span<const uint8_t> states);

  std::shared_ptr<const Model> model_;
  std::unique_ptr<Pass> pass_;
  std::vector<float> linear_outputs_;
};

}  // namespace dqn
