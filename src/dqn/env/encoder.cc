#include "dqn/env/encoder.h"

#include <algorithm>
#include <cmath>

#include "dqn/base/error.h"

namespace dqn {
namespace {

template <class Item>
std::span<const Item> DataOf(const Observation::Data& given, const Field& field) {
  const auto* data = std::get_if<std::span<const Item>>(&given);
  if (data != nullptr && std::ssize(*data) == field.size()) return *data;
  throw InputError("{} must be {} {}", field.name(), field.size(),
                   sizeof(Item) == 1 ? "bytes" : "floats");
}

void AppendFeatures(const Field& field, std::span<const float> values,
                    std::vector<float>& features) {
  for (size_t i = 0; i < values.size(); ++i) {
    const auto name = [&] {
      return field.name() + (values.size() > 1 ? fmt::format("[{}]", i) : "");
    };
    if (!std::isfinite(values[i])) {
      throw InputError("{} is {}", name(), std::isnan(values[i]) ? "NaN" : "infinite");
    }
    if (field.kind == Field::Kind::kVector) {
      features.push_back(values[i]);
      continue;
    }
    const int start = field.items.starts[i];
    const int size = field.items.sizes[i];
    const double place = double{values[i]} - start;
    if (place < 0 || place >= size || place != std::floor(place)) {
      throw InputError("{} is {}, and its space has the whole numbers from {} to {}", name(),
                       values[i], start, start + size - 1);
    }
    features.resize(features.size() + size);
    features[features.size() - size + static_cast<size_t>(place)] = 1;
  }
}

// The index of a channel's first item.
size_t FindChannelStart(const Field& image, int channel) {
  const size_t stride = image.pixel_stride();
  return channel / stride * stride * image.height() * image.width() + channel % stride;
}

}  // namespace

std::pair<int, int> ComputeFrameSides(const Spaces& spaces, int frame_size) {
  std::pair sides(frame_size, frame_size);
  for (const Field& field : spaces.observation) {
    if (frame_size > 0 || field.kind != Field::Kind::kImage) continue;
    sides = {std::max(sides.first, field.height()), std::max(sides.second, field.width())};
  }
  return sides;
}

Encoder::Encoder(Spaces spaces, const EnvOptions& options)
    : spaces_(std::move(spaces)),
      grey_(options.screen != Screen::kColour),
      resizers_(spaces_.observation.size()) {
  spaces_.Check();
  if (options.screen == Screen::kPalette) {
    throw InputError("screen palette needs the emulator's own screen, which this is not");
  }
  const auto [height, width] = ComputeFrameSides(spaces_, options.frame_size);
  if (std::max(height, width) > EnvOptions::kMaxFrameSide) {
    throw InputError("frame_size = 0 would give frames of {}x{}; the limit for a side is {}",
                     height, width, EnvOptions::kMaxFrameSide);
  }
  int planes = 0;
  for (size_t i = 0; i < resizers_.size(); ++i) {
    const Field& field = spaces_.observation[i];
    if (field.kind == Field::Kind::kImage) {
      planes += PlanesOf(field);
      if (field.height() == height && field.width() == width) continue;
      resizers_[i].emplace(field.height(), field.width(), height, width, options.crop_top,
                           options.crop_bottom);
    } else if (field.kind == Field::Kind::kVector) {
      shape_.features += static_cast<int>(field.size());
    } else {
      for (const int size : field.items.sizes) shape_.features += size;
    }
  }
  if (planes > 0) shape_ = {height, width, planes, shape_.features};
  if (spaces_.masked) shape_.mask_bytes = spaces_.action.combinations();
}

int Encoder::PlanesOf(const Field& image) const {
  return grey_ && image.is_rgb() ? image.channels() / 3 : image.channels();
}

void Encoder::Encode(const Observation& observation, std::span<uint8_t> frame) {
  if (observation.fields.size() != spaces_.observation.size()) {
    throw InputError("the observation has {} fields, and its space {}", observation.fields.size(),
                     spaces_.observation.size());
  }
  uint8_t* out = frame.data();
  features_.clear();
  for (size_t i = 0; i < observation.fields.size(); ++i) {
    const Field& field = spaces_.observation[i];
    if (field.kind == Field::Kind::kImage) {
      out = EncodeImage(i, observation.fields[i], out);
    } else {
      AppendFeatures(field, DataOf<float>(observation.fields[i], field), features_);
    }
  }
  out = std::copy_n(reinterpret_cast<const uint8_t*>(features_.data()),
                    features_.size() * sizeof(float), out);

  const std::span<const uint8_t> mask = observation.mask;
  if (!mask.empty() && std::ssize(mask) != spaces_.action.combinations()) {
    throw InputError("the action mask has {} items, and there are {} actions", mask.size(),
                     spaces_.action.combinations());
  }
  if (!mask.empty() && std::ranges::max(mask) == 0) {
    throw InputError("the action mask allows no action");
  }
  for (int a = 0; a < shape_.mask_bytes; ++a) out[a] = mask.empty() || mask[a] != 0 ? 1 : 0;
}

// python/dqn/_export.py repeats this rounding, which is floor(level + 0.5).
std::span<const uint8_t> Encoder::Quantize(const Field& image, std::span<const float> values) {
  constexpr float kTolerance = 12;  // In levels. Interpolation and noise overshoot a little.
  const size_t area = static_cast<size_t>(image.height()) * image.width();
  const size_t stride = image.pixel_stride();
  quantized_.resize(values.size());
  for (int channel = 0; channel < std::ssize(image.low); ++channel) {
    const float low = image.low[channel];
    const float scale = 255 / (image.high[channel] - low);
    const size_t start = FindChannelStart(image, channel);
    for (size_t i = start; i < start + area * stride; i += stride) {
      const float level = (values[i] - low) * scale;
      if (!(level >= -kTolerance && level <= 255 + kTolerance)) {
        throw InputError(
            "{} has the value {}, and is read as an image of values from {} to {}. Declare its "
            "true bounds in its space, or set detect_images = false to read it as a vector",
            image.name(), values[i], low, image.high[channel]);
      }
      quantized_[i] = static_cast<uint8_t>(std::clamp(level + 0.5f, 0.0f, 255.0f));
    }
  }
  return quantized_;
}

uint8_t* Encoder::EncodeImage(size_t index, const Observation::Data& data, uint8_t* out) {
  const Field& image = spaces_.observation[index];
  const std::span<const uint8_t> pixels = image.holds_bytes()
                                              ? DataOf<uint8_t>(data, image)
                                              : Quantize(image, DataOf<float>(data, image));
  const size_t area = static_cast<size_t>(image.height()) * image.width();
  const size_t to_next_pixel = image.pixel_stride();
  const size_t to_next_channel = FindChannelStart(image, 1);
  const int planes = PlanesOf(image);
  const int channels_per_plane = image.channels() / planes;
  plane_.resize(area);
  for (int p = 0; p < planes; ++p, out += shape_.plane_bytes()) {
    uint8_t* __restrict plane = resizers_[index] ? plane_.data() : out;
    const uint8_t* pixel = &pixels[FindChannelStart(image, p * channels_per_plane)];
    if (channels_per_plane == 1 && to_next_pixel == 1) {
      std::copy_n(pixel, area, plane);
    } else if (channels_per_plane == 1) {
      for (size_t i = 0; i < area; ++i) plane[i] = pixel[i * to_next_pixel];
    } else {
      for (size_t i = 0; i < area; ++i, pixel += to_next_pixel) {  // ALE's weights.
        plane[i] = static_cast<uint8_t>((2989 * pixel[0] + 5870 * pixel[to_next_channel] +
                                         1140 * pixel[2 * to_next_channel] + 5000) /
                                        10'000);
      }
    }
    if (resizers_[index]) resizers_[index]->Resize(plane, out);
  }
  return out;
}

}  // namespace dqn
