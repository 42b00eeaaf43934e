#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <span>

#include "dqn/backend/cpu/buffer.h"
#include "dqn/backend/cpu/common_sizes.h"
#include "dqn/base/hash.h"

namespace dqn::cpu {

// Numbers the distinct keys in a sequence 0, 1, 2, ... in order of first appearance. A key is a
// fixed number of items. Hashes only find candidates: equal ids mean equal keys.
template <class Item>
class Distinct {
 public:
  void Clear(int key_length, size_t max_keys) {
    key_length_ = key_length;
    count_ = 0;
    keys_.Reserve((max_keys + 1) * key_length);
    mask_ = std::bit_ceil(2 * max_keys) - 1;
    std::fill_n(slots_.Reserve(mask_ + 1), mask_ + 1, kEmpty);
  }

  // Write the next keys here, back to back, and then call Identify.
  Item* candidates() { return keys_.data() + static_cast<size_t>(count_) * key_length_; }

  // Gives each candidate's id to ids[its place].
  void Identify(std::span<const int32_t> places, int32_t* ids) {
    WithCommonSize<16, 36, 64, 128>(key_length_ * sizeof(Item),
                                    [&](auto bytes) { Identify(places, bytes, ids); });
  }

  int count() const { return count_; }
  int key_length() const { return key_length_; }
  const Item* key(int id) const { return keys_.data() + static_cast<size_t>(id) * key_length_; }

 private:
  static constexpr int32_t kEmpty = -1;

  // Hashing them all first lets the table's cache misses overlap.
  [[gnu::flatten]] void Identify(std::span<const int32_t> places, auto key_bytes, int32_t* ids) {
    const size_t length = key_bytes / sizeof(Item);
    const size_t mask = mask_;
    Item* const keys = keys_.data();
    const Item* candidate = candidates();
    int32_t* const slots = slots_.data();
    size_t* const homes = homes_.Reserve(places.size());
    for (size_t i = 0; i < places.size(); ++i) {
      homes[i] = Hash(std::span(candidate + i * length, length)) & mask;
      __builtin_prefetch(slots + homes[i]);
    }
    int32_t count = count_;
    for (size_t i = 0; i < places.size(); ++i, candidate += length) {
      size_t slot = homes[i];
      while (slots[slot] != kEmpty && !Equal(keys + slots[slot] * length, candidate, length)) {
        slot = (slot + 1) & mask;
      }
      if (slots[slot] == kEmpty) {
        Item* key = keys + count * length;
        if (key != candidate) std::memcpy(key, candidate, key_bytes);
        slots[slot] = count++;
      }
      ids[places[i]] = slots[slot];
    }
    count_ = count;
  }

  static bool Equal(const Item* one, const Item* other, size_t length) {
    Item differences = 0;
    for (size_t i = 0; i < length; ++i) differences |= one[i] ^ other[i];
    return differences == 0;
  }

  int key_length_ = 0;
  int32_t count_ = 0;
  size_t mask_ = 0;
  Buffer<size_t> homes_;  // Each candidate's first slot.
  Buffer<Item> keys_;
  Buffer<int32_t> slots_;  // Open addressing, at most half full.
};

}  // namespace dqn::cpu
