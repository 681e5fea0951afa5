#include <algorithm>
#include <cstring>

#include "runtime/tile/codec.hpp"

namespace fttt::tile {
namespace {

using WideCodes = std::array<uint8_t, elements>;

// Four codes are a whole number of bytes at every width.
template <uint32_t width>
void widen_codes(const std::byte* codes, uint8_t* out) {
  constexpr uint32_t group_bytes = width / 2;
  constexpr uint32_t mask = (1U << width) - 1;
  for (uint32_t group = 0; group < elements / 4; ++group, codes += group_bytes) {
    uint32_t packed = 0, wide = 0;
#pragma GCC unroll 4
    for (uint32_t i = 0; i < group_bytes; ++i) packed |= std::to_integer<uint32_t>(codes[i]) << (8 * i);
#pragma GCC unroll 4
    for (uint32_t i = 0; i < 4; ++i) wide |= (packed >> (width * i) & mask) << (8 * i + 8 - width);
    std::memcpy(out + 4 * group, &wide, 4);
  }
}

// As the unpacker does it: a sign with no magnitude is -Inf, and an exponent below zero wraps.
float decode_code(uint32_t shared, uint32_t code) {
  const uint32_t sign = code >> 7, magnitude = code & 0x7F;
  if (magnitude == 0) return from_bf16(sign != 0 ? 0xFF80 : 0);
  const uint32_t shift = 7 - std::bit_width(magnitude);
  return from_bf16(sign << 15 | ((shared - shift) & 0xFF) << 7 | (magnitude << (shift + 1) & 0x7F));
}

Values decode_in_face_order(Format format, const std::byte* tile) {
  Values values;
  if (format == Format::fp32) {
    std::memcpy(values.data(), tile, sizeof values);
  } else if (format == Format::bf16) {
    std::array<uint16_t, elements> halves;
    std::memcpy(halves.data(), tile, sizeof halves);
    std::transform(halves.begin(), halves.end(), values.begin(), from_bf16);
  } else {
    WideCodes codes;
    const auto widen = format == Format::bfp8   ? widen_codes<8>
                       : format == Format::bfp6 ? widen_codes<6>
                                                : widen_codes<4>;
    widen(tile + exponent_bytes, codes.data());
    for (uint32_t at = 0; at < elements; ++at) {
      values[at] = decode_code(std::to_integer<uint32_t>(tile[at / face_side]), codes[at]);
    }
  }
  return values;
}

}  // namespace

Values decode(Format format, const std::byte* tile) {
  const Values faces = decode_in_face_order(format, tile);
  Values values;
  for (uint32_t row = 0; row < side; ++row) {
    for (uint32_t column = 0; column < side; column += face_side) {
      std::copy_n(&faces[position(row, column)], face_side, &values[row * side + column]);
    }
  }
  return values;
}

void unpack(Format format, Layout layout, const std::byte* tiles, MatrixView<float> matrix) {
  const size_t row_step = layout == Layout::source ? side : 1;
  const size_t column_step = layout == Layout::source ? 1 : side;
  for (size_t top = 0; top < matrix.rows; top += side) {
    for (size_t left = 0; left < matrix.columns; left += side, tiles += bytes(format)) {
      const Values values = decode(format, tiles);
      for (size_t row = 0; row < std::min<size_t>(side, matrix.rows - top); ++row) {
        float* out = matrix.values + (top + row) * matrix.stride + left;
        for (size_t column = 0; column < std::min<size_t>(side, matrix.columns - left); ++column) {
          out[column] = values[row * row_step + column * column_step];
        }
      }
    }
  }
}

void widen_bfp6(std::span<const std::byte> tiles, std::byte* out) {
  for (size_t at = 0; at < tiles.size(); at += bytes(Format::bfp6), out += bytes(Format::bfp8)) {
    std::memcpy(out, &tiles[at], exponent_bytes);
    widen_codes<6>(&tiles[at + exponent_bytes], reinterpret_cast<uint8_t*>(out + exponent_bytes));
  }
}

void to_bf16_n_major(Format format, Layout layout, std::span<const std::byte> tiles, std::byte* out) {
  // Packing as n_major transposes, which a tile that is n_major already must be spared.
  const Layout step = layout == Layout::source ? Layout::n_major : Layout::source;
  for (size_t at = 0; at < tiles.size(); at += bytes(format), out += bytes(Format::bf16)) {
    const Values values = decode(format, &tiles[at]);
    pack(Format::bf16, step, {values.data(), side, side, side}, out);
  }
}

}  // namespace fttt::tile
