// The 32 x 32 tile and its number formats.
#pragma once

#include <bit>
#include <cstdint>

namespace fttt::tile {

inline constexpr uint32_t side = 32;
inline constexpr uint32_t face_side = 16;
inline constexpr uint32_t elements = side * side;

// Numbered as in an FTTW file, which is not how the hardware numbers them.
enum class Format : uint32_t { fp32 = 0, bf16 = 1, bfp8 = 2, bfp4 = 3, bfp6 = 4 };

// Bytes of a whole tile; 0 for a number that is no format.
constexpr uint32_t bytes(Format format) {
  switch (format) {
    case Format::fp32:
      return 4096;
    case Format::bf16:
      return 2048;
    case Format::bfp8:
      return 1088;
    case Format::bfp6:
      return 832;
    case Format::bfp4:
      return 576;
  }
  return 0;
}

// A tile is four row-major faces: top left, top right, bottom left, bottom right.
constexpr uint32_t position(uint32_t row, uint32_t column) {
  return 512 * (row / face_side) + 256 * (column / face_side) + 16 * (row % face_side) + column % face_side;
}

// Rounds to nearest, ties to even. A NaN stays a NaN.
constexpr uint16_t to_bf16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  if ((bits & 0x7FFF'FFFF) > 0x7F80'0000) return static_cast<uint16_t>(bits >> 16 | 0x40);
  return static_cast<uint16_t>((bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

constexpr float from_bf16(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

}  // namespace fttt::tile
