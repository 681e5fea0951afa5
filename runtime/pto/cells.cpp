#include "runtime/pto/cells.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "runtime/base/arithmetic.hpp"

namespace fttt::pto {

std::string to_string(const Shape& shape) {
  if (shape.layout == Layout::predicate) return fmt::format("{} x {} Predicate", shape.rows, shape.columns);
  return fmt::format("{} x {} {} {}", shape.rows, shape.columns, name_of(shape.dtype), name_of(shape.layout));
}

uint32_t Geometry::element_index(uint32_t row, uint32_t column) const {
  const uint32_t down = row / cell_rows;
  const uint32_t across = column / cell_columns;
  const uint32_t inner_row = row % cell_rows;
  uint32_t inner_column = column % cell_columns;
  const uint32_t cell_elements = cell_rows * cell_columns;
  if (layout == Layout::n8) {
    return (across * cells_down + down) * cell_elements + inner_column * cell_rows + inner_row;
  }
  if (cell_columns == 16) {  // Only four-bit M16 is this wide, and it swaps a row's middle quarters.
    constexpr std::array<uint32_t, 4> quarter_start{0, 8, 4, 12};
    inner_column = quarter_start[inner_column / 4] + inner_column % 4;
  }
  return (down * cells_across + across) * cell_elements + inner_row * cell_columns + inner_column;
}

std::optional<Geometry> cube_geometry(const Shape& shape) {
  const uint32_t bits = bits_of(shape.dtype);
  if (!is_cube(shape.layout) || bits == 64) return std::nullopt;
  if (shape.rows == 0 || shape.columns == 0) return std::nullopt;
  if (shape.rows > max_extent || shape.columns > max_extent) return std::nullopt;

  // The layout fixes one side of a cell, and the element's width the other.
  const uint32_t cell_elements = cell_bytes * 8 / bits;
  Geometry grid{.layout = shape.layout, .cell_rows = cell_elements / 8};
  if (shape.layout != Layout::n8) grid.cell_rows = shape.layout == Layout::m16 ? 16 : 32;
  grid.cell_columns = cell_elements / grid.cell_rows;
  grid.cells_down = ceil_div(shape.rows, grid.cell_rows);
  grid.cells_across = ceil_div(shape.columns, grid.cell_columns);

  if (shape.layout == Layout::m16 && grid.cells_down > 1) return std::nullopt;
  if (grid.storage_rows() > max_extent || grid.storage_columns() > max_extent) return std::nullopt;
  if (grid.cell_count() > pool_bytes / cell_bytes) return std::nullopt;
  return grid;
}

bool cube_shape_legal(const Shape& shape, uint32_t capacity_bytes) {
  const auto grid = cube_geometry(shape);
  return grid && capacity_bytes % cell_bytes == 0 && grid->required_bytes() <= capacity_bytes &&
         capacity_bytes <= max_tile_bytes;
}

std::optional<uint32_t> row_major_rows(uint32_t capacity_bytes, uint32_t columns, DType dtype) {
  if (!std::has_single_bit(columns) || columns > max_extent) return std::nullopt;
  const uint64_t bits = uint64_t{capacity_bytes} * 8;
  const uint64_t row_bits = uint64_t{columns} * bits_of(dtype);
  if (bits == 0 || bits % row_bits != 0 || bits / row_bits > max_extent) return std::nullopt;
  return static_cast<uint32_t>(bits / row_bits);
}

Verdict<TileDescriptor> describe_result(const std::optional<Shape>& shape, uint32_t size_code,
                                        uint32_t row_major_columns) {
  const auto capacity = size_code_bytes(size_code);
  if (!capacity) return forbid(Fault::tile_legality, "", "a size code must be 1 to 12, not {}", size_code);
  if (*capacity > max_tile_bytes) {
    return forbid(Fault::tile_allocation, "",
                  "{} has size code {}, but a Local tile is at most 64 KiB (code 10); use smaller blocks",
                  shape ? to_string(*shape) : "it", size_code);
  }
  TileDescriptor tile{.shape = shape.value_or(Shape{}), .capacity_bytes = *capacity};
  if (!shape) return tile;
  if (shape->layout == Layout::m16 && shape->rows > 16) {
    return forbid(Fault::tile_allocation, "", "CUBE_M16 holds 16 rows at most, not {}", shape->rows);
  }
  if (!is_cube(shape->layout)) {
    if (!std::has_single_bit(row_major_columns) || row_major_columns < shape->columns) {
      return forbid(Fault::tile_legality, "", "LB2 must be a power of two and at least {}, not {}",
                    shape->columns, row_major_columns);
    }
    tile.location = Location::any;
    tile.storage_rows = row_major_rows(*capacity, row_major_columns, shape->dtype).value_or(0);
    tile.storage_columns = row_major_columns;
  } else if (const auto grid = cube_geometry(*shape); grid && cube_shape_legal(*shape, *capacity)) {
    tile.storage_rows = grid->storage_rows();
    tile.storage_columns = grid->storage_columns();
  }
  if (tile.storage_rows >= shape->rows) return tile;
  return forbid(Fault::tile_allocation, "", "{} does not fit size code {}, which is {} bytes",
                to_string(*shape), size_code, *capacity);
}

Verdict<SubviewDescriptor> derive_subview(const Shape& parent, Location location, uint64_t offset_cells,
                                          uint32_t size_code) {
  const auto size_bytes = size_code_bytes(size_code);
  if (!size_bytes) {
    return forbid(Fault::tile_legality, "", "a subview's size code must be 1 to 12, not {}", size_code);
  }
  const auto grid = cube_geometry(parent);
  if (!grid || location != Location::matrix) {
    return forbid(Fault::tile_legality, "", "a subview's parent must be a CUBE tile in Matrix, but it is {}",
                  to_string(parent));
  }
  if (offset_cells >= grid->cell_count()) {
    return forbid(Fault::tile_legality, "", "the subview starts at cell {}, but its parent ({}) has {} cells",
                  offset_cells, to_string(parent), grid->cell_count());
  }

  const auto offset = static_cast<uint32_t>(offset_cells);
  const uint32_t cells = std::min(*size_bytes / cell_bytes, grid->cell_count() - offset);
  SubviewDescriptor view{.shape = parent, .geometry = {}};
  if (parent.layout == Layout::n8) {  // A run down one strip of eight columns.
    view.origin_row = offset % grid->cells_down * grid->cell_rows;
    view.origin_column = offset / grid->cells_down * grid->cell_columns;
    view.shape.rows = std::min(cells * grid->cell_rows, parent.rows - view.origin_row);
    view.shape.columns = std::min(grid->cell_columns, parent.columns - view.origin_column);
  } else {  // Every row, over a run of columns.
    view.origin_column = offset * grid->cell_columns;
    const uint32_t remaining = parent.columns - std::min(parent.columns, view.origin_column);
    view.shape.columns = std::min(cells * grid->cell_columns, remaining);
  }

  const auto covered = cube_geometry(view.shape);
  if (!covered || covered->cell_count() > cells) {
    return forbid(Fault::tile_legality, "", "{} cells from cell {} do not hold whole columns of {}", cells,
                  offset, to_string(parent));
  }
  view.geometry = *covered;
  return view;
}

}  // namespace fttt::pto
