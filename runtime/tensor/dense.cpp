#include "runtime/tensor/dense.hpp"

#include <cstring>

#include "firmware/abi/command.hpp"

namespace fttt {
namespace {

using tile::Format;

size_t element_bytes(Format format) { return format == Format::fp32 ? sizeof(float) : sizeof(uint16_t); }

// Up to one row of a face. The pointers need no alignment.
void convert_row(const std::byte* from, Format from_format, std::byte* to, Format to_format, uint32_t count) {
  if (from_format == to_format) {
    std::memcpy(to, from, count * element_bytes(to_format));
    return;
  }
  float wide[tile::face_side] = {};
  uint16_t narrow[tile::face_side] = {};
  if (from_format == Format::fp32) {
    std::memcpy(wide, from, count * sizeof(float));
    for (uint32_t i = 0; i < tile::face_side; i++) narrow[i] = tile::to_bf16(wide[i]);
    std::memcpy(to, narrow, count * sizeof(uint16_t));
  } else {
    std::memcpy(narrow, from, count * sizeof(uint16_t));
    for (uint32_t i = 0; i < tile::face_side; i++) wide[i] = tile::from_bf16(narrow[i]);
    std::memcpy(to, wide, count * sizeof(float));
  }
}

// Calls visit(element in the run's tiles, element in the matrix, count) for each face row that has values.
template <class Visit>
void for_each_face_row(const TileRun& run, Visit visit) {
  const TensorShape& shape = run.shape;
  const uint32_t face_rows = std::min(shape.stored_rows(), tile::face_side);
  for (uint32_t index = 0; index < run.count; index++) {
    const uint64_t number = run.number_of(index);
    if (!run.only.has(number)) continue;
    const uint64_t top = number / shape.tile_columns() * tile::side;
    const uint64_t left = number % shape.tile_columns() * tile::side;
    const uint64_t rows = std::min<uint64_t>(tile::side, shape.rows - top);
    const uint64_t columns = std::min<uint64_t>(tile::side, shape.columns - left);
    for (uint32_t row = 0; row < rows; row++) {
      for (uint32_t column = 0; column < columns; column += tile::face_side) {
        const uint32_t face = 2 * (row / tile::face_side) + column / tile::face_side;
        visit(size_t{index} * shape.stored_rows() * tile::side +
                  (face * face_rows + row % tile::face_side) * tile::face_side,
              (top + row) * shape.columns + left + column,
              std::min<uint32_t>(tile::face_side, columns - column));
      }
    }
  }
}

}  // namespace

uint64_t TileRun::number_of(uint32_t index) const {
  const uint64_t round = (first + index) / abi::stripe_tiles;
  const uint32_t turn = (bank + banks - abi::first_bank_of(round, banks)) % banks;
  return (round * banks + turn) * abi::stripe_tiles + (first + index) % abi::stripe_tiles;
}

void to_tiles(const TileRun& run, const void* values, Format values_format, std::byte* tiles) {
  const Format format = run.shape.format;
  std::memset(tiles, 0, run.bytes());
  for_each_face_row(run, [&](size_t in_tiles, size_t in_matrix, uint32_t count) {
    convert_row(static_cast<const std::byte*>(values) + in_matrix * element_bytes(values_format),
                values_format, tiles + in_tiles * element_bytes(format), format, count);
  });
}

void from_tiles(const TileRun& run, const std::byte* tiles, Format values_format, void* values) {
  const Format format = run.shape.format;
  for_each_face_row(run, [&](size_t in_tiles, size_t in_matrix, uint32_t count) {
    convert_row(tiles + in_tiles * element_bytes(format), format,
                static_cast<std::byte*>(values) + in_matrix * element_bytes(values_format), values_format,
                count);
    if (run.non_finite) mark_non_finite(*run.non_finite, in_matrix, count, values, values_format);
  });
}

}  // namespace fttt
