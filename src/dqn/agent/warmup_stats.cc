#include "dqn/agent/warmup_stats.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace dqn {
namespace {

template <class Visit>
void ForSomeFrames(const Replay& replay, int64_t about, const Visit& visit) {
  const int64_t stride = replay.size() / about + 1;
  std::vector<uint8_t> scratch(replay.stack().frame.bytes());
  for (int lane = 0; lane < replay.lanes(); ++lane) {
    // Lanes start at different places, or all would show the opening screen.
    for (int64_t i = replay.begin(lane) + lane % stride; i < replay.end(lane); i += stride) {
      visit(replay.Read(replay.Frame({lane, i}), scratch));
    }
  }
}

std::vector<uint8_t> FindBackground(const Replay& replay) {
  std::vector<std::array<uint16_t, 256>> counts(replay.stack().frame.pixel_bytes());
  ForSomeFrames(replay, 1000, [&](const uint8_t* pixel) {
    for (auto& count : counts) ++count[*pixel++];
  });
  std::vector<uint8_t> background;
  for (const auto& count : counts) {
    background.push_back(static_cast<uint8_t>(std::ranges::max_element(count) - count.begin()));
  }
  return background;
}

void Standardize(const Replay& replay, InputStats& stats) {
  struct Moments {  // Welford's.
    double mean = 0;
    double squares = 0;
    bool binary = true;
  };
  const FrameShape shape = replay.stack().frame;
  std::vector<Moments> features(shape.features);
  double count = 0;
  ForSomeFrames(replay, 20'000, [&](const uint8_t* frame) {
    ++count;
    for (int i = 0; i < shape.features; ++i) {
      const double value = shape.Feature(frame, i);
      const double surprise = value - features[i].mean;
      features[i].mean += surprise / count;
      features[i].squares += surprise * (value - features[i].mean);
      features[i].binary &= value == 0 || value == 1;
    }
  });
  for (int i = 0; i < shape.features; ++i) {
    if (features[i].binary) continue;
    const double size = std::abs(features[i].mean);
    const double deviation = std::sqrt(features[i].squares / count);
    // One that has moved by no more than rounding has only its own size to go by.
    const bool moved = deviation > std::max(1e-6 * size, 1e-30);
    stats.feature_mean[i] = static_cast<float>(features[i].mean);
    stats.feature_scale[i] = static_cast<float>(1 / (moved ? deviation : std::max(size, 1.0)));
  }
}

}  // namespace

InputStats MeasureInputs(const Replay& replay, bool with_background) {
  InputStats stats = InputStats::Neutral(replay.stack().frame);
  if (with_background) stats.background = FindBackground(replay);
  if (replay.stack().frame.features > 0) Standardize(replay, stats);
  return stats;
}

}  // namespace dqn
