// Between float matrices and tiles. The rounding rules are in docs/formats.md.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "runtime/tile/format.hpp"

namespace fttt::tile {

// How a matrix of N rows (outputs) by K columns (inputs) lies in tiles. Both layouts number the tiles along
// the matrix's rows; n_major transposes each one, which makes it the right operand of y = x W.
enum class Layout : uint32_t { source = 0, n_major = 1 };

// A block float tile is one exponent byte for each row of each face, then the codes.
inline constexpr uint32_t exponent_bytes = elements / face_side;

constexpr bool is_block_float(Format format) { return format != Format::fp32 && format != Format::bf16; }

// Bits of one element, not counting a shared exponent.
constexpr uint32_t code_bits(Format format) {
  return (bytes(format) - (is_block_float(format) ? exponent_bytes : 0)) * 8 / elements;
}

// One tile's values, row-major.
using Values = std::array<float, elements>;

// A row-major matrix whose rows start `stride` values apart.
template <class Value>
struct MatrixView {
  Value* values = nullptr;
  size_t rows = 0, columns = 0, stride = 0;
};

// What encoding did to the values.
struct Loss {
  double squared_values = 0, squared_errors = 0;
  bool non_finite = false;  // A value is NaN or infinite, or became so; the sums then mean nothing.

  Loss& operator+=(const Loss& other) {
    squared_values += other.squared_values;
    squared_errors += other.squared_errors;
    non_finite = non_finite || other.non_finite;
    return *this;
  }
};

// Both give the same bytes and the same Loss.
enum class Simd { best, portable };

// `out` and `tile` have bytes(format) bytes. Codes that the encoder never emits decode as on the hardware.
void encode(Format format, const Values& values, std::byte* out);
Values decode(Format format, const std::byte* tile);

// Bytes of the tiles that cover `rows` by `columns` values.
uint64_t packed_bytes(Format format, uint64_t rows, uint64_t columns);

// Encodes an [N, K] matrix, or any strip of one, into packed_bytes() at `out`. Edges are padded with zeros.
Loss pack(Format format, Layout layout, MatrixView<const float> matrix, std::byte* out,
          Simd simd = Simd::best);

// The inverse of pack(), which drops the padding.
void unpack(Format format, Layout layout, const std::byte* tiles, MatrixView<float> matrix);

// Turns whole Bfp6_b tiles into the Bfp8_b tiles of equal value, which the hardware can unpack.
void widen_bfp6(std::span<const std::byte> tiles, std::byte* out);

// Turns whole tiles of any format and layout into n_major bf16 tiles. Only fp32 loses anything.
void to_bf16_n_major(Format format, Layout layout, std::span<const std::byte> tiles, std::byte* out);

}  // namespace fttt::tile
