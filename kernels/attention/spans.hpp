// What dealing attention and its softmax both count in.
#pragma once

#include "firmware/abi/cache.hpp"

namespace fttt::kernel {

inline constexpr uint32_t block_rows = 32, face_positions = 16;

// How many of the first `positions` lie in the span that begins at `start`.
inline uint32_t within(uint32_t positions, uint32_t start) {
  if (positions <= start) return 0;
  return positions - start < abi::span_positions ? positions - start : abi::span_positions;
}

}  // namespace fttt::kernel
