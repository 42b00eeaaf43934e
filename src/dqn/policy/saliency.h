#pragma once

#include <span>
#include <vector>

#include "dqn/policy/q_function.h"

namespace dqn {

inline constexpr int kSaliencySide = 14;

// Where a policy looks, after Greydanus et al. (2018): how far the Q-values move when one patch of
// the state is hidden: by the policy's background if it has one, and otherwise by a blur. Returns a
// square grid of kSaliencySide, row by row, over the frame.
std::vector<float> Saliency(QFunction& network, std::span<const uint8_t> state,
                            std::span<const uint8_t> background);

}  // namespace dqn
