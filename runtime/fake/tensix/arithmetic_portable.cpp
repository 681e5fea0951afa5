// The arithmetic in plain integers, step by step as the hardware does it.
#include <algorithm>
#include <bit>
#include <cstdlib>

#include "runtime/fake/tensix/arithmetic.hpp"

namespace fttt::fake::tensix {
namespace {

// `code` is a sign and seven bits of magnitude. The exponent wraps, and minus zero is minus infinity.
uint16_t widen_code(uint32_t shared_exponent, uint32_t code) {
  const uint32_t sign = (code & 0x80) << 8;
  const auto magnitude = static_cast<uint8_t>(code << 1);
  if (magnitude == 0) return sign != 0 ? 0xFF80 : 0;
  const int zeros = std::countl_zero(magnitude);
  return sign | ((shared_exponent - zeros) & 0xFF) << 7 | (magnitude << zeros & 0x7F);
}

void widen_bfp8_plainly(const uint8_t* exponents, const uint8_t* codes, SrcRow* out, uint32_t rows) {
  for (uint32_t i = 0; i < rows * row_datums; ++i) {
    out[i / row_datums].bf16[i % row_datums] = widen_code(exponents[i / row_datums], codes[i]);
  }
}

void widen_bfp4_plainly(const uint8_t* exponents, const uint8_t* codes, SrcRow* out, uint32_t rows) {
  for (uint32_t i = 0; i < rows * row_datums; ++i) {
    const uint32_t code = (i % 2 == 0 ? codes[i / 2] << 4 : codes[i / 2]) & 0xF0;
    out[i / row_datums].bf16[i % row_datums] = widen_code(exponents[i / row_datums], code);
  }
}

// value / 2^bits, to nearest.
int64_t shift_ties_up(int64_t value, int bits) { return (((value * 2) >> std::min(bits, 63)) + 1) >> 1; }
int64_t shift_ties_away(int64_t value, int bits) {
  return value < 0 ? -shift_ties_up(-value, bits) : shift_ties_up(value, bits);
}

// Worth significand x 2^(exponent - 150), like an fp32 number.
struct Term {
  int64_t significand = 0;
  int exponent = 0;
};

constexpr uint32_t group_datums = 8;

// Eight products, each rounded to the precision of the largest.
Term sum_group(const uint16_t* activations, const SrcRow* weights, uint32_t column, uint32_t phase) {
  Term products[group_datums];
  int largest = 0;
  for (uint32_t k = 0; k < group_datums; ++k) {
    const int x = activations[k], w = weights[k].bf16[column];
    const int x_exponent = x >> 7 & 0xFF, w_exponent = w >> 7 & 0xFF;
    if (x_exponent == 0 || w_exponent == 0) continue;
    const int w_slice = (phase & 1) != 0 ? (w & 7) << 2 : 16 | (w >> 3 & 15);
    const int x_slice = (phase & 2) != 0 ? (x & 1) << 6 : 64 | (x >> 1 & 63);
    const int sign = ((x ^ w) & 0x8000) != 0 ? -1 : 1;
    products[k] = {sign * w_slice * x_slice, x_exponent + w_exponent};
    largest = std::max(largest, products[k].exponent);
  }
  if (largest <= phase_bias[phase]) return {};
  int64_t sum = 0;
  for (const Term& product : products)
    sum += shift_ties_away(product.significand, largest - product.exponent);
  return {sum * (1 << 13), largest - phase_bias[phase]};
}

uint32_t add_to_dst(uint32_t dst, const Term& first, const Term& second) {
  constexpr int64_t hidden_bit = 0x80'0000, infinity = 0x7F80'0000;
  constexpr uint32_t sign_bit = 0x8000'0000;
  Term old{0, static_cast<int>(dst >> 23 & 0xFF)};
  if (old.exponent != 0) old.significand = hidden_bit | (dst & (hidden_bit - 1));
  if ((dst & sign_bit) != 0) old.significand = -old.significand;

  const int exponent = std::max({first.exponent, second.exponent, old.exponent});
  const int64_t total = shift_ties_up(first.significand, exponent - first.exponent) +
                        shift_ties_up(second.significand, exponent - second.exponent) +
                        shift_ties_away(old.significand, exponent - old.exponent);
  if (total == 0) return 0;

  const int64_t size = std::abs(total);
  const int width = std::bit_width(static_cast<uint64_t>(size));
  // Added, so that the hidden bit and any carry from rounding count towards the exponent.
  const int64_t bits = (exponent + width - 25) * hidden_bit + shift_ties_up(size << 24, width);
  if (bits < hidden_bit) return 0;
  return (total < 0 ? sign_bit : 0) | static_cast<uint32_t>(std::min(bits, infinity));
}

void multiply_plainly(const BlockProduct& product) {
  for (uint32_t rows = product.row_mask; rows != 0; rows &= rows - 1) {
    const int row = std::countr_zero(rows);
    const uint16_t* x = product.activations[row].bf16;
    for (uint32_t column = 0; column < row_datums; ++column) {
      uint32_t& dst = product.dst[row].fp32[column];
      dst = add_to_dst(dst, sum_group(x, product.weights, column, product.phase),
                       sum_group(x + group_datums, product.weights + group_datums, column, product.phase));
    }
  }
}

}  // namespace

const Arithmetic& portable_arithmetic() {
  static constexpr Arithmetic arithmetic{widen_bfp8_plainly, widen_bfp4_plainly, multiply_plainly};
  return arithmetic;
}

}  // namespace fttt::fake::tensix
