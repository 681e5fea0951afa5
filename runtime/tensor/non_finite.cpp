#include "runtime/tensor/non_finite.hpp"

#include <fmt/format.h>

#include <cmath>
#include <cstring>
#include <limits>
#include <span>

namespace fttt {

class NonFinite {
 public:
  enum class Kind : uint8_t { finite, nan, plus_infinity, minus_infinity };

  NonFinite(uint32_t rows, uint32_t columns) : columns_{columns}, kinds_(size_t{rows} * columns) {}

  uint32_t rows() const { return kinds_.size() / columns_; }
  uint32_t columns() const { return columns_; }
  std::span<Kind> all() { return kinds_; }
  std::span<const Kind> all() const { return kinds_; }
  std::span<Kind> row(size_t index) { return all().subspan(index * columns_, columns_); }
  std::span<const Kind> row(size_t index) const { return all().subspan(index * columns_, columns_); }

  // The first that is not finite, or else the size.
  static size_t first_in(std::span<const Kind> kinds) {
    return std::ranges::find_if(kinds, [](Kind kind) { return kind != Kind::finite; }) - kinds.begin();
  }
  static bool any_in(std::span<const Kind> kinds) { return first_in(kinds) != kinds.size(); }

 private:
  uint32_t columns_;
  std::vector<Kind> kinds_;
};

namespace {

size_t host_element_bytes(tile::Format format) { return tile::bytes(format) / tile::elements; }

float load_element(const void* values, tile::Format format, uint64_t index) {
  const std::byte* at = static_cast<const std::byte*>(values) + index * host_element_bytes(format);
  float wide = 0;
  uint16_t narrow = 0;
  if (format == tile::Format::fp32) {
    std::memcpy(&wide, at, sizeof wide);
    return wide;
  }
  std::memcpy(&narrow, at, sizeof narrow);
  return tile::from_bf16(narrow);
}

void store_element(void* values, tile::Format format, uint64_t index, float wide) {
  std::byte* at = static_cast<std::byte*>(values) + index * host_element_bytes(format);
  const uint16_t narrow = tile::to_bf16(wide);
  if (format == tile::Format::fp32) {
    std::memcpy(at, &wide, sizeof wide);
  } else {
    std::memcpy(at, &narrow, sizeof narrow);
  }
}

// Every launch runs this, so it has no branch on the values: adding `headroom` to a magnitude carries into
// the place of its sign exactly if that value is not finite. A word holds one fp32 or two bf16 values.
bool any_non_finite(std::span<const std::byte> bytes, tile::Format format, tile::Format stored_format) {
  using Lanes = uint32_t __attribute__((vector_size(16)));
  constexpr uint32_t exponent_unit = 0x0080'0000, half_of_bf16_unit = 0x8000;
  const bool pairs = format == tile::Format::bf16;
  const uint32_t signs = pairs ? 0x8000'8000 : 0x8000'0000;
  const uint32_t headroom = pairs                                 ? exponent_unit | exponent_unit >> 16
                            : stored_format == tile::Format::bf16 ? exponent_unit + half_of_bf16_unit
                                                                  : exponent_unit;
  Lanes carries{}, words{};
  const size_t whole = bytes.size() - bytes.size() % sizeof words;
#pragma GCC unroll 4
  for (size_t at = 0; at < whole; at += sizeof words) {
    std::memcpy(&words, bytes.data() + at, sizeof words);
    carries |= (words & ~signs) + headroom;
  }
  Lanes rest{};
  std::memcpy(&rest, bytes.data() + whole, bytes.size() - whole);
  carries |= (rest & ~signs) + headroom;
  return ((carries[0] | carries[1] | carries[2] | carries[3]) & signs) != 0;
}

NonFinite::Kind kind_of_value(float value) {
  if (std::isfinite(value)) return NonFinite::Kind::finite;
  if (std::isnan(value)) return NonFinite::Kind::nan;
  return value > 0 ? NonFinite::Kind::plus_infinity : NonFinite::Kind::minus_infinity;
}

NonFiniteMap null_if_finite(NonFinite map) {
  return NonFinite::any_in(map.all()) ? std::make_shared<const NonFinite>(std::move(map)) : nullptr;
}

}  // namespace

NonFiniteMap find_non_finite(const TensorShape& shape, const void* values, tile::Format values_format) {
  const size_t count = size_t{shape.rows} * shape.columns;
  const std::span bytes{static_cast<const std::byte*>(values), count * host_element_bytes(values_format)};
  if (!any_non_finite(bytes, values_format, shape.format)) return nullptr;
  NonFinite map{shape.rows, shape.columns};
  const std::span<NonFinite::Kind> kinds = map.all();
  for (size_t index = 0; index < count; index++) {
    const float value = load_element(values, values_format, index);
    kinds[index] =
        kind_of_value(shape.format == tile::Format::bf16 ? tile::from_bf16(tile::to_bf16(value)) : value);
  }
  return null_if_finite(std::move(map));
}

NonFiniteMap non_finite_of_matmul(const TensorShape& y, const NonFiniteMap& x, const NonFiniteMap& addend,
                                  bool relu) {
  using Kind = NonFinite::Kind;
  if (!x && !addend) return nullptr;
  NonFinite map{y.rows, y.columns};
  for (uint32_t row = 0; row < y.rows; row++) {
    if (x && NonFinite::any_in(x->row(row))) {
      std::ranges::fill(map.row(row), Kind::nan);
    } else if (addend) {
      std::ranges::copy(addend->row(addend->rows() == 1 ? 0 : row), map.row(row).begin());
    }
  }
  // The card's own ReLU makes these zero.
  if (relu) std::ranges::replace(map.all(), Kind::minus_infinity, Kind::finite);
  return null_if_finite(std::move(map));
}

NonFiniteMap without_tiles(const NonFinite& map, const TileSelection& tiles) {
  NonFinite left = map;
  const size_t tile_columns = ceil_div(map.columns(), tile::side);
  for (uint32_t row = 0; row < map.rows(); row++) {
    for (uint32_t column = 0; column < map.columns(); column++) {
      if (tiles.has(row / tile::side * tile_columns + column / tile::side))
        left.row(row)[column] = NonFinite::Kind::finite;
    }
  }
  return null_if_finite(std::move(left));
}

void mark_non_finite(const NonFinite& map, uint64_t first, uint32_t count, void* values,
                     tile::Format values_format) {
  using Kind = NonFinite::Kind;
  using Limits = std::numeric_limits<float>;
  for (uint64_t index = first; index < first + count; index++) {
    const Kind kind = map.all()[index];
    // A NaN that was only copied keeps its bits.
    if (kind == Kind::finite || kind == kind_of_value(load_element(values, values_format, index))) continue;
    const float infinity = kind == Kind::plus_infinity ? Limits::infinity() : -Limits::infinity();
    store_element(values, values_format, index, kind == Kind::nan ? Limits::quiet_NaN() : infinity);
  }
}

std::string describe(const NonFinite& map) {
  uint32_t rows = 0;
  for (uint32_t row = 0; row < map.rows(); row++) rows += NonFinite::any_in(map.row(row)) ? 1 : 0;
  const size_t first = NonFinite::first_in(map.all());
  return fmt::format("NaN or infinity in {} of its {} rows, first at row {}, column {}", rows, map.rows(),
                     first / map.columns(), first % map.columns());
}

}  // namespace fttt
