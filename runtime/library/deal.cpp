#include "runtime/library/deal.hpp"

#include <algorithm>

#include "runtime/base/arithmetic.hpp"

namespace fttt::library {
namespace {

// The number that makes the largest share quickest, if starting a strip takes as long as one unit.
uint32_t even_column_parts(uint32_t strips, uint32_t units, uint32_t most_parts, uint32_t members) {
  const auto cost = [&](uint32_t parts) {
    return uint64_t{ceil_div(strips, members / parts)} * (ceil_div(units, parts) + 1);
  };
  uint32_t best = 1;
  for (uint32_t parts = 2; parts <= most_parts; parts++) {
    if (cost(parts) <= cost(best)) best = parts;
  }
  return best;
}

}  // namespace

Deal deal_tiles(const DealRequest& request, uint32_t members) {
  const uint32_t strips = ceil_div(request.rows, request.strip_rows);
  const uint32_t units = ceil_div(request.tile_columns, request.unit_tiles);
  const uint32_t most_parts = std::min({units, members, request.max_column_parts});
  const uint32_t column_parts = request.cut == Cut::columns_first ? most_parts
                                : request.cut == Cut::rows_first
                                    ? std::min(most_parts, members / std::min(strips, members))
                                    : even_column_parts(strips, units, most_parts, members);
  const uint32_t row_parts = std::min({strips, members / column_parts, request.max_row_parts});
  const uint32_t shares = row_parts * column_parts;

  // Where a part starts, when `count` units of `size` are cut into `parts`.
  const auto edge = [](uint64_t part, uint32_t parts, uint32_t count, uint32_t size, uint32_t limit) {
    return static_cast<uint32_t>(std::min<uint64_t>(part * count / parts * size, limit));
  };
  Deal deal(members);
  for (uint32_t number = 0; number < shares; number++) {
    const uint32_t down = number % row_parts, across = number / row_parts;
    Share& share = deal[(2 * number + 1) * members / (2 * shares)];
    share.first_row = edge(down, row_parts, strips, request.strip_rows, request.rows);
    share.rows = edge(down + 1, row_parts, strips, request.strip_rows, request.rows) - share.first_row;
    share.first_tile = edge(across, column_parts, units, request.unit_tiles, request.tile_columns);
    share.tiles =
        edge(across + 1, column_parts, units, request.unit_tiles, request.tile_columns) - share.first_tile;
    share.column_part = across;
  }
  return deal;
}

}  // namespace fttt::library
