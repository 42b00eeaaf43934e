// The hand-made binary features of Bellemare et al. (2013), and values that are linear in them.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "dqn/base/batch.h"

namespace dqn {

// The screen is cut into 14 rows of 16 tiles. Basic says which of 128 colours each tile shows,
// apart from the background. BASS does so for 8 colours, and adds the AND of every pair of those.
enum class FeatureSet { kBasic, kBass, kNone };

using ActiveFeatures = std::vector<int32_t>;  // Those that are 1, in rising order.

// The last is a bias, which is always 1.
size_t FeatureCount(FeatureSet set);

// The frame holds palette codes. Without a background, every pixel counts.
ActiveFeatures FindFeatures(FeatureSet set, FrameShape shape, std::span<const uint8_t> frame,
                            std::span<const uint8_t> background);

// `weights` is [action][feature].
float LinearValue(FeatureSet set, std::span<const float> weights, int action,
                  const ActiveFeatures& active);

}  // namespace dqn
