#include "dqn/policy/saliency.h"

#include <algorithm>
#include <cmath>

#include "dqn/base/error.h"
#include "dqn/env/area_resizer.h"

namespace dqn {
namespace {

// Calls visit(offset) for the start of each plane of a state.
template <class Visit>
void ForEachPlane(const StackShape& stack, const Visit& visit) {
  for (int f = 0; f < stack.frames; ++f) {
    for (int p = 0; p < stack.frame.planes; ++p) {
      visit(f * stack.frame.bytes() + p * stack.frame.plane_bytes());
    }
  }
}

// Shrinks each plane to the grid, or to a third of its size if that is smaller, and back.
std::vector<uint8_t> Blurred(const StackShape& stack, std::span<const uint8_t> state) {
  const FrameShape frame = stack.frame;
  const int height = std::clamp(frame.height / 3, 1, kSaliencySide);
  const int width = std::clamp(frame.width / 3, 1, kSaliencySide);
  AreaResizer shrink(frame.height, frame.width, height, width, 0, 0);
  AreaResizer grow(height, width, frame.height, frame.width, 0, 0);
  std::vector<uint8_t> small(static_cast<size_t>(height) * width);
  std::vector<uint8_t> blurred(state.size());
  ForEachPlane(stack, [&](size_t plane) {
    shrink.Resize(&state[plane], small.data());
    grow.Resize(small.data(), &blurred[plane]);
  });
  return blurred;
}

}  // namespace

std::vector<float> Saliency(QFunction& network, std::span<const uint8_t> state,
                            std::span<const uint8_t> background) {
  const StackShape& stack = network.stack();
  const FrameShape frame = stack.frame;
  if (frame.pixel_bytes() == 0) throw InputError("saliency needs a policy that sees an image");
  const std::vector<float> q = network.QValues(state);
  std::vector<uint8_t> cover = Blurred(stack, state);
  for (int f = 0; f < stack.frames; ++f) std::ranges::copy(background, &cover[f * frame.bytes()]);

  std::vector<uint8_t> states;
  for (int cell = 0; cell < kSaliencySide * kSaliencySide; ++cell) {
    const auto edge = [](int index, int size) { return index * size / kSaliencySide; };
    const int row = cell / kSaliencySide;
    const int left = edge(cell % kSaliencySide, frame.width);
    // In a frame smaller than the grid, several cells share a pixel.
    const int width = std::max(edge(cell % kSaliencySide + 1, frame.width) - left, 1);
    const int top = edge(row, frame.height);
    const int bottom = std::max(edge(row + 1, frame.height), top + 1);
    uint8_t* changed = &*states.insert(states.end(), state.begin(), state.end());
    ForEachPlane(stack, [&](size_t plane) {
      for (int y = top; y < bottom; ++y) {
        const size_t at = plane + y * frame.width + left;
        std::copy_n(&cover[at], width, changed + at);
      }
    });
  }

  const std::vector<float> changed_q = network.QValues(states);
  std::vector<float> saliency(changed_q.size() / q.size());
  for (size_t i = 0; i < changed_q.size(); ++i) {
    const float change = changed_q[i] - q[i % q.size()];
    saliency[i / q.size()] += change * change;
  }
  for (float& value : saliency) value = std::sqrt(value);
  return saliency;
}

}  // namespace dqn
