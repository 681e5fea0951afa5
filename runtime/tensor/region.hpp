// The part of a matrix that a view shows.
#pragma once

#include "runtime/base/result.hpp"
#include "runtime/tensor/index.hpp"
#include "runtime/tensor/tensor.hpp"

namespace fttt {

// In elements.
struct Region {
  Index row, column;
  uint32_t rows = 0, columns = 0;

  static Region whole(const TensorShape& shape) { return {0, 0, shape.rows, shape.columns}; }
  bool operator==(const Region&) const = default;

  // What it shows, as a matrix of its own.
  TensorShape shape_in(const TensorShape& matrix) const {
    return {matrix.kind, matrix.format, rows, columns};
  }

  // The number that the matrix gives to the region's tile in this tile row and tile column.
  Index tile_in(const TensorShape& matrix, const Index& tile_row, const Index& tile_column) const;
};

// For all values of the variables, the region must lie inside the matrix and start on a tile's corner. It
// must also end on one, or else at the matrix's edge, where the padding is zero.
Result<void> check_region(const Region& region, const TensorShape& matrix,
                          std::span<const Interval> variables);

}  // namespace fttt
