// The vector unit's multiply-add, bit for bit. It keeps only 28 bits of the product, so it is not the host's
// FMA. Source: tt-isa-documentation, SFPMAD.md and Miscellaneous/FMA. Checked: ttsim (tests/device/vector).
#pragma once

#include <array>
#include <cstdint>

#include "firmware/hw/tensix_vector.hpp"

namespace fttt::fake::tensix {

namespace sfpu = hw::tensix::sfpu;

using Lanes = std::array<uint32_t, sfpu::lanes>;
inline constexpr uint32_t all_lanes = ~0U;

namespace fp32 {
inline constexpr hw::tensix::Bits exponent{23, 8}, fraction{0, 23};
inline constexpr uint32_t sign = 0x8000'0000, infinity = 0x7F80'0000, nan = 0x7FC0'0000, one = 0x3F80'0000;
inline constexpr uint32_t leading_one = 0x80'0000;
inline constexpr int32_t bias = 127, top_exponent = 255;
}  // namespace fp32

struct VectorArithmetic {
  // a x b + c. `negate` is SFPMAD's mod.
  Lanes (*multiply_add)(const Lanes& a, const Lanes& b, const Lanes& c, uint32_t negate);
  // Copies the lanes that have a bit in `lanes`.
  void (*merge)(const Lanes& from, uint32_t lanes, Lanes& to);
};

const VectorArithmetic& portable_vector_arithmetic();
// The same bits, with AVX2 where this processor has it.
const VectorArithmetic& fastest_vector_arithmetic();

}  // namespace fttt::fake::tensix
