#pragma once

#include <Random123/philox.h>

#include <cstdint>

namespace dqn {

// What a number is drawn for. Runs depend on these values: append, never renumber.
enum class Purpose : uint32_t {
  kInitialWeights = 1,
  kGameSeed = 2,
  kExploration = 3,
  kReplaySample = 4,
  kGameStart = 5,
  kStickyActions = 6,
  kEvaluation = 7,
  kDiagnostics = 8,
  kWeightNoise = 9,
  kHeldActions = 10,
};

// Counter-based random numbers (Philox). A stream is named by its constructor's arguments, so
// there is no generator to save, and no draw depends on the order in which threads run.
class Random {
 public:
  Random(uint64_t seed, Purpose purpose, uint64_t index = 0, uint64_t sub_index = 0)
      : key_{{seed, static_cast<uint64_t>(purpose)}}, counter_{{index, sub_index, 0, 0}} {}

  uint64_t Bits() {
    if (used_ == block_.size()) {
      block_ = Philox()(counter_, key_);
      ++counter_[2];
      used_ = 0;
    }
    return block_[used_++];
  }

  // Uniform on [0, count). The modulo's bias is at most count / 2^64.
  template <class Integer>
  Integer Below(Integer count) {
    return static_cast<Integer>(Bits() % static_cast<uint64_t>(count));
  }

  // Uniform on [0, 1).
  double Fraction() { return static_cast<double>(Bits() >> 11) * 0x1p-53; }

  bool Chance(double probability) { return Fraction() < probability; }

 private:
  using Philox = r123::Philox4x64;

  Philox::key_type key_;
  Philox::ctr_type counter_;
  Philox::ctr_type block_{};
  size_t used_ = block_.size();
};

}  // namespace dqn
