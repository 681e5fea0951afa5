// How a tile's elements lie in 128-byte cells, and which of them a subview selects.
// Source: cube-cell.asl, rows-columns.asl, subview-descriptor.asl.
#pragma once

#include "runtime/pto/rejection.hpp"
#include "runtime/pto/types.hpp"

namespace fttt::pto {

// What an operation asks of a tile. The extents are those of its valid region.
struct Shape {
  Layout layout = Layout::m32;
  DType dtype = DType::bf16;
  uint32_t rows = 1, columns = 1;
  bool operator==(const Shape&) const = default;
};

constexpr Shape predicate_shape(uint32_t rows, uint32_t columns) {
  return {Layout::predicate, DType::u8, rows, columns};
}

// Such as "32 x 256 BF16 CUBE_M32".
std::string to_string(const Shape& shape);

// The grid of cells that covers a CUBE tile's valid region.
struct Geometry {
  Layout layout = Layout::m32;
  uint32_t cell_rows = 0, cell_columns = 0;
  uint32_t cells_down = 0, cells_across = 0;

  uint32_t storage_rows() const { return cells_down * cell_rows; }
  uint32_t storage_columns() const { return cells_across * cell_columns; }
  uint32_t cell_count() const { return cells_down * cells_across; }
  uint32_t required_bytes() const { return cell_count() * cell_bytes; }
  // Cells along the axis that varies fastest in storage, and along the other.
  uint32_t k_repeat() const { return layout == Layout::n8 ? cells_down : cells_across; }
  uint32_t n_repeat() const { return layout == Layout::n8 ? cells_across : cells_down; }
  // An element's place in the payload, counted in elements.
  uint32_t element_index(uint32_t row, uint32_t column) const;
};

// Empty unless the shape has a CUBE form within the pool's size.
std::optional<Geometry> cube_geometry(const Shape& shape);

// Whether a Local CUBE tile of this capacity can hold the shape.
bool cube_shape_legal(const Shape& shape, uint32_t capacity_bytes);

// The rows of a row-major tile. Empty unless `columns` is a power of two and whole rows use up the capacity.
std::optional<uint32_t> row_major_rows(uint32_t capacity_bytes, uint32_t columns, DType dtype);

struct TileDescriptor {
  Shape shape;
  Location location = Location::matrix;
  uint32_t storage_rows = 0, storage_columns = 0;
  uint32_t capacity_bytes = 0;
  bool operator==(const TileDescriptor&) const = default;
};

// A new tile of that size code. `row_major_columns` is the length of a row-major shape's rows. With no
// shape, only the capacity is set.
Verdict<TileDescriptor> describe_result(const std::optional<Shape>& shape, uint32_t size_code,
                                        uint32_t row_major_columns);

struct SubviewDescriptor {
  uint32_t origin_row = 0, origin_column = 0;
  Shape shape;
  Geometry geometry;
};

// The view that starts `offset_cells` into its parent. A size that is too large is clipped.
Verdict<SubviewDescriptor> derive_subview(const Shape& parent, Location location, uint64_t offset_cells,
                                          uint32_t size_code);

}  // namespace fttt::pto
