#pragma once

#include <cstddef>
#include <type_traits>

namespace dqn::cpu {

// Calls body(size), with the size as a constant if it is one of these. A short copy, comparison or
// hash of known length is a few instructions, and otherwise a call.
template <size_t... kCommon, class Body>
void WithCommonSize(size_t size, const Body& body) {
  const bool common =
      ((size == kCommon && (body(std::integral_constant<size_t, kCommon>()), true)) || ...);
  if (!common) body(size);
}

}  // namespace dqn::cpu
