#pragma once

#include "dqn/base/random.h"

namespace dqn {

// Machado et al. (2018): each frame, with some probability, the previous frame's action stays in
// force. A game starts with action 0 held.
class StickyActions {
 public:
  explicit StickyActions(double probability) : probability_(probability) {}

  void Reset(uint64_t seed) {
    random_ = Random(seed, Purpose::kStickyActions);
    held_ = 0;
  }

  int Apply(int action) {
    if (!random_.Chance(probability_)) held_ = action;
    return held_;
  }

 private:
  double probability_;
  Random random_{0, Purpose::kStickyActions};
  int held_ = 0;
};

}  // namespace dqn
