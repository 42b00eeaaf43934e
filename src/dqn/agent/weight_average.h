// The weights of the policy that a run saves and evaluates. Each update shakes the online weights,
// and with them the greedy action in many states; their average plays better and more evenly.
#pragma once

#include <algorithm>
#include <cstdint>

#include "dqn/base/archive.h"
#include "dqn/model/network.h"
#include "dqn/model/optimizer.h"

namespace dqn {

// Polynomial-decay averaging (Shamir and Zhang 2013). Its memory grows with the run, so it neither
// holds a short run back nor forgets too soon in a long one.
class WeightAverage {
 public:
  static constexpr int64_t kEverySteps = 1'000;

  // `memory_share` is how far back it reaches, as a share of the run so far.
  explicit WeightAverage(double memory_share) : memory_share_(memory_share) {}

  // Whether older weights count yet.
  bool LooksBack(int64_t steps) const { return MemorySteps(steps) > kEverySteps; }

  // The average, were these weights added to it.
  Parameters With(Parameters weights, int64_t steps) const {
    if (average_.empty()) return weights;
    const auto share = static_cast<float>(kEverySteps / MemorySteps(steps));
    for (size_t i = 0; i < weights.size(); ++i) {
      weights[i] = Blended(average_[i], weights[i], share);
    }
    return weights;
  }

  // Call it every kEverySteps, once it looks back.
  void Add(Parameters weights, int64_t steps) { average_ = With(std::move(weights), steps); }

  void ScaleOutputs(const Network& network, float factor) {
    if (!average_.empty()) network.ScaleOutputs(average_, factor);
  }

  void State(Archive& archive, size_t parameter_count) {
    if (memory_share_ == 0) return;
    archive("average", average_);
    Archive::Require(average_.empty() || average_.size() == parameter_count, "average");
  }

 private:
  double MemorySteps(int64_t steps) const { return memory_share_ * static_cast<double>(steps); }

  double memory_share_;
  Parameters average_;
};

}  // namespace dqn
