#pragma once

#include <bit>
#include <cstdint>

#include "dqn/base/host_device.h"

namespace dqn::cuda {

// An int that is quick to divide by. A GPU has no instruction for that, and kernels that turn an
// index into coordinates would do little else. Exact for every dividend that is not negative.
class Divisor {
 public:
  Divisor() = default;
  Divisor(int value)  // NOLINT(google-explicit-constructor): it stands in for an int.
      : value_(value) {
    if (value == 0) return;
    shift_ = 31 + std::bit_width(static_cast<uint32_t>(value - 1));
    reciprocal_ = static_cast<uint32_t>(((uint64_t{1} << shift_) + value - 1) / value);
  }

  DQN_HOST_DEVICE operator int() const { return value_; }  // NOLINT(google-explicit-constructor)

  DQN_HOST_DEVICE friend int operator/(int dividend, const Divisor& divisor) {
    return static_cast<int>(uint64_t{divisor.reciprocal_} * static_cast<uint32_t>(dividend) >>
                            divisor.shift_);
  }
  DQN_HOST_DEVICE friend int operator%(int dividend, const Divisor& divisor) {
    return dividend - dividend / divisor * divisor.value_;
  }

 private:
  int value_ = 0;
  int shift_ = 0;
  uint32_t reciprocal_ = 0;
};

}  // namespace dqn::cuda
