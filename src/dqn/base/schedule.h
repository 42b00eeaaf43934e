#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

namespace dqn {

// Moves in a straight line from `start` at step 0 to `end` at `length_steps`, and stays there.
inline double Ramp(double start, double end, int64_t length_steps, int64_t step) {
  const double done = static_cast<double>(step) / static_cast<double>(length_steps);
  return done >= 1 ? end : start + std::max(done, 0.0) * (end - start);
}

// An option's value that changes at given steps after the warm-up. As text, "0.97,0.99@300000" is
// 0.97 at first, and 0.99 from step 300,000 on.
template <class Value>
class Schedule {
 public:
  struct Phase {
    int64_t begin_step;
    Value value;
  };

  // A constant.
  Schedule(Value value) : phases_{{0, std::move(value)}} {}  // NOLINT(google-explicit-constructor)

  // `begin_step` must not be before the last phase's. Equal schedules get equal phases.
  void Append(int64_t begin_step, Value value) {
    if (phases_.back().begin_step == begin_step) phases_.pop_back();
    if (phases_.empty() || phases_.back().value != value) {
      phases_.push_back({begin_step, std::move(value)});
    }
  }

  const std::vector<Phase>& phases() const { return phases_; }

  const Value& At(int64_t step) const {
    size_t index = phases_.size() - 1;
    while (index > 0 && phases_[index].begin_step > step) --index;
    return phases_[index].value;
  }

  Value GetMax() const { return std::ranges::max(phases_, {}, &Phase::value).value; }

  // Makes `step` the new step 0.
  void Skip(int64_t step) {
    const std::vector<Phase> phases = std::exchange(phases_, {phases_.front()});
    for (const Phase& phase : phases) {
      Append(std::max<int64_t>(phase.begin_step - step, 0), phase.value);
    }
  }

 private:
  std::vector<Phase> phases_;
};

}  // namespace dqn
