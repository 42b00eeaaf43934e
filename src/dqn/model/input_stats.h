#pragma once

#include <cstdint>
#include <vector>

#include "dqn/base/archive.h"
#include "dqn/base/batch.h"

namespace dqn {

// What the warm-up showed of the frames. A network's inputs are (pixel - background) times
// Network::pixel_scale, and (feature - mean) times scale.
struct InputStats {
  std::vector<uint8_t> background;  // By pixel; empty for none.
  std::vector<float> feature_mean;
  std::vector<float> feature_scale;

  // Statistics that change nothing.
  static InputStats Neutral(FrameShape frame) {
    return {{}, std::vector(frame.features, 0.0f), std::vector(frame.features, 1.0f)};
  }

  bool operator==(const InputStats&) const = default;

  void State(Archive& archive, FrameShape frame) {
    archive("background", background);
    Archive::Require(background.empty() || background.size() == frame.pixel_bytes(), "background");
    archive.Fixed("feature_mean", std::span(feature_mean));
    archive.Fixed("feature_scale", std::span(feature_scale));
  }
};

}  // namespace dqn
