// The encoder works on eight blocks at once, one in each lane, so no step looks across lanes. The 16 values
// of a block come from 16 rows of its input, which is how an n_major tile finds them in an [N, K] matrix.
#include <algorithm>
#include <cstring>

#include "runtime/base/arithmetic.hpp"
#include "runtime/tile/codec.hpp"

namespace fttt::tile {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr uint32_t lanes = 8;
using Words = uint32_t __attribute__((vector_size(4 * lanes)));
using Integers = int32_t __attribute__((vector_size(4 * lanes)));
using Floats = float __attribute__((vector_size(4 * lanes)));

constexpr int32_t fraction_bits = 23;
constexpr int32_t leading_one = 1 << fraction_bits;
constexpr int32_t without_sign = 0x7FFF'FFFF;
constexpr int32_t infinity_bits = 0x7F80'0000;

// One value of each of eight blocks, as it is stored and, in units of the last bit of the block's largest
// value, as it was and by how much it changed.
struct Coded {
  Words code;
  Integers size, error;
};

template <Format format>
[[gnu::always_inline]] inline void encode_lanes(const Integers& bits, const Integers& shared, Coded& out) {
  const Integers absolute = bits & without_sign;
  const Integers exponent = absolute >> fraction_bits;
  const Integers distance = shared - exponent;
  const Integers shift = distance < 31 ? distance : 31;
  out.size = (((bits & (leading_one - 1)) | leading_one) & (exponent != 0)) >> shift;

  if constexpr (format == Format::fp32) {
    out.code = Words(bits);
    out.error = Integers{};
  } else if constexpr (format == Format::bf16) {
    const auto raw = Words(bits);
    const Words rounded = (raw + 0x7FFF + (raw >> 16 & 1)) >> 16;
    out.code = absolute > infinity_bits ? raw >> 16 | 0x40 : rounded;
    out.error = Integers(raw - (rounded << 16)) >> shift;
  } else {
    constexpr int32_t width = code_bits(format);
    constexpr int32_t dropped = fraction_bits + 2 - width;
    constexpr int32_t sign = 1 << (width - 1);
    const Integers rounded = (out.size + ((1 << (dropped - 1)) - 1) + (out.size >> dropped & 1)) >> dropped;
    const Integers magnitude = rounded < sign - 1 ? rounded : sign - 1;
    out.code = Words(magnitude | (bits >> 31 & (magnitude != 0) & sign));
    out.error = out.size - (magnitude << dropped);
  }
}

// The square of the last bit of an fp32 value with this exponent field, which always fits a double.
[[gnu::always_inline]] inline double squared_unit(int32_t exponent) {
  return std::bit_cast<double>(static_cast<uint64_t>(1023 + 2 * (exponent - 127 - fraction_bits)) << 52);
}

// Encodes the eight columns of 16 rows as the blocks from `first_block` on.
template <Format format>
[[gnu::always_inline]] inline void encode_blocks(const float* values, size_t stride, uint32_t first_block,
                                                 std::byte* tile, Loss& loss) {
  constexpr uint32_t width = code_bits(format);
  constexpr uint32_t block_words = face_side * width / 32;
  // The least fp32 magnitude that is not finite once stored.
  constexpr int32_t overflow_bits = format == Format::bf16 ? infinity_bits - 0x8000 : infinity_bits;

  Integers bits, largest{};
#pragma GCC unroll 16
  for (uint32_t row = 0; row < face_side; ++row) {
    std::memcpy(&bits, values + row * stride, sizeof bits);
    const Integers absolute = bits & without_sign;
    largest = largest > absolute ? largest : absolute;
  }
  const Integers shared = largest >> fraction_bits;

  Words words[block_words] = {};
  Floats squared_sizes{}, squared_errors{};
#pragma GCC unroll 16
  for (uint32_t row = 0; row < face_side; ++row) {
    std::memcpy(&bits, values + row * stride, sizeof bits);
    Coded coded;
    encode_lanes<format>(bits, shared, coded);
    const uint32_t word = row * width / 32, offset = row * width % 32;
    words[word] |= coded.code << offset;
    if (offset + width > 32) words[word + 1] |= coded.code >> (32 - offset);
    const auto size = __builtin_convertvector(coded.size, Floats);
    const auto error = __builtin_convertvector(coded.error, Floats);
    squared_sizes += size * size;
    squared_errors += error * error;
  }

  std::byte* codes = tile + (is_block_float(format) ? exponent_bytes : 0) + first_block * block_words * 4;
  Loss sum;
#pragma GCC unroll 8
  for (uint32_t lane = 0; lane < lanes; ++lane) {
    if constexpr (is_block_float(format)) tile[first_block + lane] = static_cast<std::byte>(shared[lane]);
#pragma GCC unroll 4
    for (uint32_t word = 0; word < block_words; ++word) {
      const uint32_t value = words[word][lane];
      std::memcpy(codes + (lane * block_words + word) * 4, &value, 4);
    }
    sum.squared_values += squared_sizes[lane] * squared_unit(shared[lane]);
    sum.squared_errors += squared_errors[lane] * squared_unit(shared[lane]);
    sum.non_finite |= largest[lane] >= overflow_bits;
  }
  loss += sum;
}

// Encodes the transpose of 32 x 32 values.
template <Format format>
[[gnu::always_inline]] inline Loss encode_transposed(const float* values, size_t stride, std::byte* tile) {
  Loss loss;
  for (uint32_t row = 0; row < side; row += face_side) {
    for (uint32_t column = 0; column < side; column += lanes) {
      const uint32_t block = position(column, row) / face_side;
      encode_blocks<format>(values + row * stride + column, stride, block, tile, loss);
    }
  }
  return loss;
}

using TileEncoder = Loss (*)(const float* values, size_t stride, std::byte* tile);

template <Format format>
Loss encode_portable(const float* values, size_t stride, std::byte* tile) {
  return encode_transposed<format>(values, stride, tile);
}

#ifdef __x86_64__
template <Format format>
[[gnu::target("avx2")]] Loss encode_avx2(const float* values, size_t stride, std::byte* tile) {
  return encode_transposed<format>(values, stride, tile);
}
#endif

template <Format format>
TileEncoder encoder_for([[maybe_unused]] Simd simd) {
#ifdef __x86_64__
  if (simd == Simd::best && __builtin_cpu_supports("avx2")) return encode_avx2<format>;
#endif
  return encode_portable<format>;
}

TileEncoder choose_encoder(Format format, Simd simd) {
  switch (format) {
    case Format::bf16:
      return encoder_for<Format::bf16>(simd);
    case Format::bfp8:
      return encoder_for<Format::bfp8>(simd);
    case Format::bfp6:
      return encoder_for<Format::bfp6>(simd);
    case Format::bfp4:
      return encoder_for<Format::bfp4>(simd);
    case Format::fp32:
      break;
  }
  return encoder_for<Format::fp32>(simd);
}

// Pads part of a tile with zeros, and transposes it where the encoder's own transposition must be undone.
void stage_tile(Layout layout, MatrixView<const float> part, Values& out) {
  if (part.rows < side || part.columns < side) out.fill(0);
  for (size_t row = 0; row < part.rows; ++row) {
    const float* values = part.values + row * part.stride;
    if (layout == Layout::n_major) {
      std::copy_n(values, part.columns, &out[row * side]);
    } else {
      for (size_t column = 0; column < part.columns; ++column) out[column * side + row] = values[column];
    }
  }
}

}  // namespace

uint64_t packed_bytes(Format format, uint64_t rows, uint64_t columns) {
  return ceil_div(rows, side) * ceil_div(columns, side) * bytes(format);
}

Loss pack(Format format, Layout layout, MatrixView<const float> matrix, std::byte* out, Simd simd) {
  const TileEncoder encode_tile = choose_encoder(format, simd);
  Loss loss;
  Values staged;
  for (size_t row = 0; row < matrix.rows; row += side) {
    for (size_t column = 0; column < matrix.columns; column += side, out += bytes(format)) {
      const MatrixView<const float> part{.values = matrix.values + row * matrix.stride + column,
                                         .rows = std::min<size_t>(side, matrix.rows - row),
                                         .columns = std::min<size_t>(side, matrix.columns - column),
                                         .stride = matrix.stride};
      if (layout == Layout::n_major && part.rows == side && part.columns == side) {
        loss += encode_tile(part.values, part.stride, out);
      } else {
        stage_tile(layout, part, staged);
        loss += encode_tile(staged.data(), side, out);
      }
    }
  }
  return loss;
}

void encode(Format format, const Values& values, std::byte* out) {
  pack(format, Layout::source, {values.data(), side, side, side}, out);
}

}  // namespace fttt::tile
