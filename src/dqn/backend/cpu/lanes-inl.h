// A fixed number of floats in registers, whatever the width of the processor's vectors.
// Highway includes this file once for each instruction set, hence the unusual guard.
#if defined(DQN_BACKEND_CPU_LANES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef DQN_BACKEND_CPU_LANES_INL_H
#undef DQN_BACKEND_CPU_LANES_INL_H
#else
#define DQN_BACKEND_CPU_LANES_INL_H
#endif

#include <hwy/highway.h>

#include "dqn/backend/cpu/layout.h"

// Loops over registers must be unrolled, or the arrays that hold them end up in memory.
#define DQN_UNROLLED_FOR _Pragma("GCC unroll 16") for

// The version of a function template for chunks of this width.
// NOLINTBEGIN(bugprone-macro-parentheses): a template's name cannot have them.
#define DQN_AT_WIDTH(function, width) \
  ((width) == 16 ? function<16> : (width) == 32 ? function<32> : function<64>)
// NOLINTEND(bugprone-macro-parentheses)

HWY_BEFORE_NAMESPACE();
namespace dqn::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using FloatTag = hn::CappedTag<float, kLanes>;
using Vector = hn::Vec<FloatTag>;
inline constexpr FloatTag kFloats;
inline constexpr size_t kVectorLanes = hn::MaxLanes(kFloats);

// All addresses are aligned to kLanes floats.
template <int kCount>
struct Floats {
  static constexpr size_t kVectors = kCount / kVectorLanes;
  Vector vectors[kVectors];

  // GCC would compile an implicit one for the wrong instruction set.
  HWY_INLINE Floats() {}  // NOLINT(modernize-use-equals-default)

  HWY_INLINE void Clear() {
    DQN_UNROLLED_FOR (size_t i = 0; i < kVectors; ++i) vectors[i] = hn::Zero(kFloats);
  }

  HWY_INLINE void Load(const float* from) {
    DQN_UNROLLED_FOR (size_t i = 0; i < kVectors; ++i) vectors[i] = At(from, i);
  }

  HWY_INLINE void Add(const float* from) {
    DQN_UNROLLED_FOR (size_t i = 0; i < kVectors; ++i) {
      vectors[i] = hn::Add(vectors[i], At(from, i));
    }
  }

  HWY_INLINE void Add(const Floats& other) {
    DQN_UNROLLED_FOR (size_t i = 0; i < kVectors; ++i) {
      vectors[i] = hn::Add(vectors[i], other.vectors[i]);
    }
  }

  HWY_INLINE void Store(float* to) const {
    DQN_UNROLLED_FOR (size_t i = 0; i < kVectors; ++i) {
      hn::Store(vectors[i], kFloats, to + i * kVectorLanes);
    }
  }

  // to += this
  HWY_INLINE void AddTo(float* to) const {
    DQN_UNROLLED_FOR (size_t i = 0; i < kVectors; ++i) {
      hn::Store(hn::Add(vectors[i], At(to, i)), kFloats, to + i * kVectorLanes);
    }
  }

  // A bit for each float. A NaN's is set.
  HWY_INLINE uint64_t NotZero() const {
    uint64_t bits = 0;
    DQN_UNROLLED_FOR (size_t i = 0; i < kVectors; ++i) {
      uint8_t bytes[8] = {};
      hn::StoreMaskBits(kFloats, hn::Not(hn::Eq(vectors[i], hn::Zero(kFloats))), bytes);
      bits |= (uint64_t{bytes[0]} | uint64_t{bytes[1]} << 8) << (i * kVectorLanes);
    }
    return bits;
  }

  // The dot product with `from`, as kLanes partial sums.
  HWY_INLINE Floats<kLanes> Dot(const float* from) const {
    Floats<kLanes> sums;
    constexpr size_t kSums = Floats<kLanes>::kVectors;
    DQN_UNROLLED_FOR (size_t i = 0; i < kSums; ++i) {
      sums.vectors[i] = hn::Mul(vectors[i], At(from, i));
    }
    DQN_UNROLLED_FOR (size_t i = kSums; i < kVectors; ++i) {
      sums.vectors[i % kSums] = hn::MulAdd(vectors[i], At(from, i), sums.vectors[i % kSums]);
    }
    return sums;
  }

  static HWY_INLINE Vector At(const float* from, size_t vector) {
    return hn::Load(kFloats, from + vector * kVectorLanes);
  }
};

}  // namespace dqn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
