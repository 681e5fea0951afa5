#include "runtime/ops/tile_range.hpp"

#include "runtime/base/arithmetic.hpp"
#include "runtime/tile/format.hpp"

namespace fttt::ops {

static_assert(abi::max_loop_depth == pto::max_loop_depth);

abi::Offset TileRange::offset(uint32_t per_row, uint32_t per_column) const {
  const auto combine = [&](int64_t row, int64_t column) {
    return static_cast<uint32_t>(row) * per_row + static_cast<uint32_t>(column) * per_column;
  };
  abi::Offset offset{combine(rows.first.base, columns.first.base),
                     combine(rows.first.per_member, columns.first.per_member),
                     {}};
  for (uint32_t depth = 0; depth < abi::max_loop_depth; depth++) {
    offset.per_loop[depth] = combine(rows.first.per_loop[depth], columns.first.per_loop[depth]);
  }
  return offset;
}

pto::Verdict<TileSpan> whole_tiles(const Scope& scope, const ElementSpan& span, std::string_view operand,
                                   std::string_view axis) {
  TileSpan tiles{scope.simplify(span.first), ceil_div(span.count, tile::side)};
  const bool at_edge = tiles.first == pto::constant(int64_t{span.limit} - span.count);
  bool aligned = true;
  const auto to_tiles = [&](int64_t& elements) {
    aligned = aligned && elements % tile::side == 0;
    elements /= tile::side;
  };
  to_tiles(tiles.first.base);
  to_tiles(tiles.first.per_member);
  for (int64_t& step : tiles.first.per_loop) to_tiles(step);
  if (!aligned)
    return pto::decline(operand, "on the card, {} must start at a multiple of {}", axis, tile::side);
  if (span.count % tile::side != 0 && !at_edge) {
    return pto::decline(operand, "on the card, its {} {} must be a multiple of {} or reach the edge, at {}",
                        span.count, axis, tile::side, span.limit);
  }
  return tiles;
}

}  // namespace fttt::ops
