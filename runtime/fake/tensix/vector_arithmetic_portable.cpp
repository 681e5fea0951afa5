// The vector unit's arithmetic, one lane at a time.
#include <algorithm>
#include <bit>
#include <cstdlib>
#include <limits>

#include "runtime/fake/tensix/vector_arithmetic.hpp"

namespace fttt::fake::tensix {
namespace {

// Denormals count as zero.
uint64_t significand_of(uint32_t bits) {
  return fp32::exponent.get(bits) == 0 ? 0 : fp32::fraction.get(bits) | fp32::leading_one;
}

// Drops `bits` bits, and sets the lowest that remains if any of them was set.
uint64_t drop_sticky(uint64_t value, int bits) {
  return value >> bits | ((value >> bits << bits) != value ? 1 : 0);
}

// A term of the sum. One that is shifted out entirely leaves no trace.
int64_t aligned_term(uint64_t size, int shift, uint32_t sign) {
  if (shift >= std::numeric_limits<uint32_t>::digits || size >> shift == 0) return 0;
  const auto term = static_cast<int64_t>(drop_sticky(size, shift));
  return sign != 0 ? -term : term;
}

// `size` has 26 bits after the binary point. Ties go to even.
uint32_t round_sum(uint64_t size, int exponent) {
  const int width = std::bit_width(size), field = exponent + width - 27;
  const uint64_t wide = size << (40 - width);  // 24 bits to keep, and 16 to round away.
  if (field <= 0) return wide >> 16 == 0xFF'FFFF ? fp32::leading_one : 0;
  const uint64_t rounded = (wide + 0x7FFF + (wide >> 16 & 1)) >> 16;
  return std::min<uint64_t>(fp32::infinity, (static_cast<uint64_t>(field - 1) << 23) + rounded);
}

uint32_t multiply_add_lane(uint32_t a, uint32_t b, uint32_t c) {
  const uint32_t product_sign = (a ^ b) & fp32::sign, c_sign = c & fp32::sign;
  const int a_exponent = fp32::exponent.get(a), b_exponent = fp32::exponent.get(b);
  const int c_exponent = fp32::exponent.get(c), product_exponent = a_exponent + b_exponent - fp32::bias;
  const uint64_t product = drop_sticky(significand_of(a) * significand_of(b), 20);
  const bool infinite_factor = std::max(a_exponent, b_exponent) == fp32::top_exponent;

  if (std::max({a & ~fp32::sign, b & ~fp32::sign, c & ~fp32::sign}) > fp32::infinity) return fp32::nan;
  if (infinite_factor && product == 0) return fp32::nan;
  if (c_exponent == fp32::top_exponent) return infinite_factor && product_sign != c_sign ? fp32::nan : c;
  // The product's range is judged before the sum, and before its significand carries.
  if (infinite_factor || product_exponent >= fp32::top_exponent) return product_sign | fp32::infinity;
  if (product == 0 || product_exponent < 0) return c_exponent != 0 ? c : product_sign & c_sign;

  const int exponent = std::max(product_exponent, c_exponent);
  const int64_t sum = aligned_term(product, exponent - product_exponent, product_sign) +
                      aligned_term(significand_of(c) << 3, exponent - c_exponent, c_sign);
  if (sum == 0) return product_sign & c_sign;
  return (sum < 0 ? fp32::sign : 0) | round_sum(std::abs(sum), exponent);
}

Lanes multiply_add_portable(const Lanes& a, const Lanes& b, const Lanes& c, uint32_t negate) {
  const uint32_t a_flip = (negate & sfpu::negate_product) != 0 ? fp32::sign : 0;
  const uint32_t c_flip = (negate & sfpu::negate_addend) != 0 ? fp32::sign : 0;
  Lanes result;
  for (uint32_t lane = 0; lane < sfpu::lanes; ++lane)
    result[lane] = multiply_add_lane(a[lane] ^ a_flip, b[lane], c[lane] ^ c_flip);
  return result;
}

void merge_portable(const Lanes& from, uint32_t lanes, Lanes& to) {
  for (; lanes != 0; lanes &= lanes - 1) to[std::countr_zero(lanes)] = from[std::countr_zero(lanes)];
}

}  // namespace

const VectorArithmetic& portable_vector_arithmetic() {
  static constexpr VectorArithmetic portable{multiply_add_portable, merge_portable};
  return portable;
}

}  // namespace fttt::fake::tensix
