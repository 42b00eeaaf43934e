#include "dqn/backend/cpu/windows.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "dqn/backend/cpu/common_sizes.h"

namespace dqn::cpu {
namespace {

using Block [[gnu::vector_size(16)]] = uint8_t;

Block BlockAt(const uint8_t* bytes) {
  Block block;
  std::memcpy(&block, bytes, sizeof(block));
  return block;
}

// Those of the papers' networks.
void WithWindowWidth(int bytes, const auto& body) { WithCommonSize<4, 5, 8, 12, 16>(bytes, body); }

}  // namespace

Windows::Windows(const Shape& shape)
    : shape_(shape), places_(shape.grid.area()), differences_(shape.plane_width) {
  for (int y = 0; y < shape.grid.height; ++y) {
    for (int x = 0; x < shape.grid.width; ++x) {
      corners_.push_back(y * shape.stride.height * shape.plane_width + x * shape.stride.width);
    }
  }
}

void Windows::ListLines(Planes planes, std::vector<const uint8_t*>& lines) const {
  lines.clear();
  for (const uint8_t* plane : planes) {
    for (int y = 0; y < shape_.window.height; ++y) lines.push_back(plane + y * shape_.plane_width);
  }
}

std::span<const int32_t> Windows::FindChanged(Planes planes, Planes previous) {
  if (previous.empty() || differences_.size() < 2 * sizeof(Block)) {
    std::iota(places_.begin(), places_.end(), 0);
    changed_count_ = places_.size();
    return places_;
  }
  ListLines(planes, lines_);
  ListLines(previous, previous_lines_);
  WithWindowWidth(shape_.window.width, [&](auto width) {
    const Shape shape = shape_;
    int32_t* const places = places_.data();
    size_t count = 0;
    for (int place = 0; place < shape.grid.area();) {
      CompareRow(corners_[place]);
      const uint8_t* window = differences_.data();
      for (int x = 0; x < shape.grid.width; ++x, window += shape.stride.width) {
        uint64_t any = 0;
        for (size_t first = 0; first < width; first += sizeof(any)) {
          uint64_t word = 0;
          std::memcpy(&word, window + first, std::min(sizeof(word), width - first));
          any |= word;
        }
        places[count] = place++;
        count += any != 0 ? 1 : 0;
      }
    }
    changed_count_ = count;
  });
  return {places_.data(), changed_count_};
}

// Two blocks at a time. The last two overlap those before, so as not to read past the plane.
void Windows::CompareRow(size_t first_byte) {
  const size_t last = differences_.size() - 2 * sizeof(Block);
  for (size_t next = 0; next < differences_.size(); next += 2 * sizeof(Block)) {
    const size_t x = std::min(next, last);
    Block any[2] = {};
    for (size_t line = 0; line < lines_.size(); ++line) {
      for (size_t i = 0; i < 2; ++i) {
        const size_t at = first_byte + x + i * sizeof(Block);
        any[i] |= BlockAt(lines_[line] + at) ^ BlockAt(previous_lines_[line] + at);
      }
    }
    std::memcpy(&differences_[x], any, sizeof(any));
  }
}

void Windows::CopyChanged(Planes planes, void* to, size_t spacing_bytes) {
  ListLines(planes, lines_);
  WithWindowWidth(shape_.window.width, [&](auto width) {
    const Planes lines = lines_;
    const int* const corners = corners_.data();
    auto* window = static_cast<uint8_t*>(to);
    for (const int32_t place : std::span(places_.data(), changed_count_)) {
      const int corner = corners[place];
      for (size_t y = 0; y < lines.size(); ++y) {
        std::memcpy(window + y * width, lines[y] + corner, width);
      }
      window += spacing_bytes;
    }
  });
}

}  // namespace dqn::cpu
