#pragma once

#include <optional>
#include <span>
#include <utility>
#include <variant>
#include <vector>

#include "dqn/env/area_resizer.h"
#include "dqn/env/environment.h"

namespace dqn {

// An observation as its environment gives it, in someone else's memory.
struct Observation {
  using Data = std::variant<std::span<const uint8_t>, std::span<const float>>;

  // In the order of Spaces::observation: bytes or floats, as Field::holds_bytes says.
  std::vector<Data> fields;
  std::span<const uint8_t> mask = {};  // Not 0 for each allowed action. Empty allows all.
};

// The height and width of a frame: `frame_size`, or if that is 0, the largest among the images.
std::pair<int, int> ComputeFrameSides(const Spaces& spaces, int frame_size);

// Turns observations into frames. Images are resized, and become planes. Vectors become features,
// and so does each value that a discrete item can take, as 1 or 0.
class Encoder {
 public:
  Encoder(Spaces spaces, const EnvOptions& options);

  FrameShape shape() const { return shape_; }

  // Throws an InputError that names the field, if the data contradicts its space.
  void Encode(const Observation& observation, std::span<uint8_t> frame);

  // Writes the planes of field `index`, an image. Returns their end.
  uint8_t* EncodeImage(size_t index, const Observation::Data& data, uint8_t* out);
  int PlanesOf(const Field& image) const;

 private:
  std::span<const uint8_t> Quantize(const Field& image, std::span<const float> values);

  Spaces spaces_;
  bool grey_;
  FrameShape shape_;
  std::vector<std::optional<AreaResizer>> resizers_;  // By field, for those that need one.
  std::vector<uint8_t> quantized_, plane_;
  std::vector<float> features_;
};

}  // namespace dqn
