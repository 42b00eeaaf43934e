#pragma once

#include <cstdint>

namespace dqn {

// The agent steps begin + 1, ..., end.
struct StepRange {
  int64_t begin = 0;
  int64_t end = 0;

  // How many multiples of the period these steps include. A period of 0 never comes round.
  // Counting by division stays right when several environments step at once.
  int64_t Due(int64_t period_steps) const {
    return period_steps == 0 ? 0 : end / period_steps - begin / period_steps;
  }
};

}  // namespace dqn
