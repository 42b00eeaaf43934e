#include "dqn/policy/screen_features.h"

#include <algorithm>

namespace dqn {
namespace {

constexpr int kTileRows = 14;
constexpr int kTileColumns = 16;
constexpr int kTiles = kTileRows * kTileColumns;
constexpr int kBasicColours = 128;
constexpr int kSecamColours = 8;
constexpr int kSingles = kTiles * kSecamColours;

// The pairs (i, j) with i < j are numbered in that order, after the single features.
constexpr int FirstPair(int i) { return kSingles + i * (2 * kSingles - i - 1) / 2; }

}  // namespace

size_t FeatureCount(FeatureSet set) {
  return 1 + (set == FeatureSet::kBass ? FirstPair(kSingles) : kTiles * kBasicColours);
}

ActiveFeatures FindFeatures(FeatureSet set, FrameShape shape, std::span<const uint8_t> frame,
                            std::span<const uint8_t> background) {
  const int colours = set == FeatureSet::kBass ? kSecamColours : kBasicColours;
  ActiveFeatures active;
  std::vector<bool> seen(static_cast<size_t>(kTiles) * colours);
  for (int y = 0; y < shape.height; ++y) {
    const auto row = frame.subspan(y * shape.width, shape.width);
    const uint8_t* behind = background.empty() ? nullptr : &background[y * shape.width];
    if (behind != nullptr && std::equal(row.begin(), row.end(), behind)) continue;
    for (int x = 0; x < shape.width; ++x) {
      if (behind != nullptr && row[x] == behind[x]) continue;
      const int tile = y * kTileRows / shape.height * kTileColumns + x * kTileColumns / shape.width;
      const int feature = tile * colours + (row[x] / 2 & (colours - 1));
      if (!seen[feature]) active.push_back(feature);
      seen[feature] = true;
    }
  }
  std::ranges::sort(active);

  const size_t singles = set == FeatureSet::kBass ? active.size() : 0;
  for (size_t i = 0; i < singles; ++i) {
    const int offset = FirstPair(active[i]) - active[i] - 1;
    for (size_t j = i + 1; j < singles; ++j) active.push_back(offset + active[j]);
  }
  active.push_back(static_cast<int32_t>(FeatureCount(set) - 1));
  return active;
}

float LinearValue(FeatureSet set, std::span<const float> weights, int action,
                  const ActiveFeatures& active) {
  const float* row = &weights[action * FeatureCount(set)];
  double sum = 0;
  for (const int32_t feature : active) sum += row[feature];
  return static_cast<float>(sum);
}

}  // namespace dqn
