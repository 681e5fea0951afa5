#include "runtime/tensor/region.hpp"

namespace fttt {
namespace {

Result<void> check_axis(std::string_view axis, const Index& first, uint32_t count, uint32_t limit,
                        std::span<const Interval> variables) {
  if (count == 0) return fail(Errc::invalid, "a view must have some {}", axis);
  const Interval starts = first.range(variables);
  if (starts.least < 0 || starts.most > int64_t{limit} - count) {
    return fail(Errc::invalid, "a view's {} {} can start anywhere from {} to {}, but the matrix has only {}",
                count, axis, starts.least, starts.most, limit);
  }
  if (!first.is_multiple_of(tile::side))
    return fail(Errc::unsupported, "a view's {} must start at a multiple of {}", axis, tile::side);
  if (count % tile::side != 0 && starts.least + count != limit) {
    return fail(Errc::unsupported, "a view's {} {} must be a multiple of {} or reach the edge, at {}", count,
                axis, tile::side, limit);
  }
  return {};
}

}  // namespace

Index Region::tile_in(const TensorShape& matrix, const Index& tile_row, const Index& tile_column) const {
  return (row / tile::side + tile_row) * matrix.tiles_per_row_step() +
         (column / tile::side + tile_column) * matrix.tiles_per_column_step();
}

Result<void> check_region(const Region& region, const TensorShape& matrix,
                          std::span<const Interval> variables) {
  FT_TRY(check_axis("rows", region.row, region.rows, matrix.rows, variables));
  return check_axis("columns", region.column, region.columns, matrix.columns, variables);
}

}  // namespace fttt
