// What an environment shows and accepts, in its own terms. A policy file keeps it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "dqn/base/names.h"

namespace dqn {

// An array of whole numbers. Item i is one of sizes[i] values, from starts[i] up.
struct Choices {
  std::vector<int> shape;  // Empty for one number.
  std::vector<int> sizes;
  std::vector<int> starts;

  static Choices OneOf(int count) { return {{}, {count}, {0}}; }

  // An agent's actions are all the combinations, numbered with the last item changing fastest.
  int combinations() const;
  std::vector<int> Combination(int index) const;
  Names CombinationNames() const;
};

// One part of an observation.
struct Field {
  enum class Kind { kImage, kVector, kDiscrete };

  Names path;  // The keys that lead to it; none if it is the whole observation.
  Kind kind = Kind::kVector;
  Choices items;  // An image or a vector has only the shape.
  bool channels_first = false;
  // Only for an image that is a stack of frames. One letter for each axis: F for the frames, C for
  // the channels, H and W. One of FHW, FHWC, FCHW and HWFC.
  std::string axes = {};
  // Only for an image of floats: the values that become 0 and 255, for each of its channels().
  std::vector<float> low = {}, high = {};

  // Bytes, row by row, with each pixel's channels together.
  static Field Image(int height, int width, int channels) {
    return {{}, Kind::kImage, {{height, width, channels}, {}, {}}};
  }
  static Field Vector(int length) { return {{}, Kind::kVector, {{length}, {}, {}}}; }
  static Field Discrete(int count) { return {{}, Kind::kDiscrete, Choices::OneOf(count)}; }

  std::string name() const;  // For messages.
  int64_t size() const;      // In items.

  // Of an image. Its channels are those of all its frames.
  int height() const { return items.shape[height_axis()]; }
  int width() const { return items.shape[height_axis() + 1]; }
  int channels() const { return static_cast<int>(size() / (int64_t{height()} * width())); }
  size_t height_axis() const { return axes.empty() ? (channels_first ? 1 : 0) : axes.find('H'); }
  int pixel_stride() const;  // Items from one pixel of a channel to the next.
  bool is_rgb() const;       // Each frame has three channels.
  bool holds_bytes() const { return kind == Kind::kImage && low.empty(); }
};

struct Spaces {
  static constexpr int kMaxActions = 4096;
  static constexpr int kMaxFeatures = 1 << 16;
  static constexpr int kMaxImageSide = 4096;
  static constexpr int kMaxPlanes = 256;
  static constexpr int kMaxGridArea = 25 * 25;  // By default, an image up to this is not resized.

  std::vector<Field> observation;
  Choices action;
  bool masked = false;  // Each observation says which actions are allowed.

  // Throws an InputError if these contradict themselves, or are beyond the limits above.
  void Check() const;

  std::string ToJson() const;
  static Spaces FromJson(std::string_view json);  // Checked.
};

}  // namespace dqn
