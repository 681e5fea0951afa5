// IEEE half precision, which checkpoints and NumPy arrays use and tiles do not.
#pragma once

#include <bit>
#include <cstdint>

namespace fttt::tile {

// Exact. It selects with masks, not branches, so that loops over it vectorise.
constexpr float from_fp16(uint16_t half) {
  constexpr uint32_t rebias = (127 - 15) << 23;
  const int32_t magnitude = half & 0x7FFF;
  const uint32_t is_subnormal = -static_cast<uint32_t>(magnitude < 0x0400);
  const uint32_t is_non_finite = -static_cast<uint32_t>(magnitude >= 0x7C00);
  const uint32_t normal = (static_cast<uint32_t>(magnitude) << 13) + rebias + (rebias & is_non_finite);
  const auto subnormal = std::bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
  return std::bit_cast<float>((half & 0x8000U) << 16 | (subnormal & is_subnormal) | (normal & ~is_subnormal));
}

}  // namespace fttt::tile
