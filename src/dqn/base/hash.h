#pragma once

#define XXH_INLINE_ALL
#include <fmt/core.h>
#include <xxhash.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace dqn {

// XXH3 of a contiguous range's bytes. Stored files hold these values.
template <class Range>
uint64_t Hash(const Range& range, uint64_t seed = 0) {
  return XXH3_64bits_withSeed(range.data(), range.size() * sizeof(*range.data()), seed);
}

// The same hash, of bytes that arrive in pieces.
class Hasher {
 public:
  Hasher() { XXH3_64bits_reset(&state_); }

  void Add(std::string_view bytes) { XXH3_64bits_update(&state_, bytes.data(), bytes.size()); }
  uint64_t value() const { return XXH3_64bits_digest(&state_); }

 private:
  XXH3_state_t state_{};
};

inline std::string HashText(uint64_t hash) { return fmt::format("{:016x}", hash); }

}  // namespace dqn
