// Which rows and tile columns of a matrix each member takes.
#pragma once

#include <cstdint>
#include <vector>

namespace fttt::library {

// All zero for a member with nothing to do.
struct Share {
  uint32_t first_row = 0, rows = 0;
  uint32_t first_tile = 0, tiles = 0;
  uint32_t column_part = 0;  // How many shares of these rows lie to its left.
  bool operator==(const Share&) const = default;
};

using Deal = std::vector<Share>;  // By member.

enum class Cut : uint8_t {
  columns_first,  // Rows are split only when there are too few columns to go round.
  rows_first,     // And the other way round.
  evenly,
};

struct DealRequest {
  uint32_t rows, strip_rows;  // A strip is not split,
  uint32_t tile_columns;
  uint32_t unit_tiles = 1;  // and nor are this many tile columns.
  Cut cut = Cut::columns_first;
  uint32_t max_column_parts = UINT32_MAX, max_row_parts = UINT32_MAX;
};

// Shares are spread evenly over the members, so a member's share of a weight lies in the bank beside it.
// Each goes to the middle of its run of members, so that two small nodes tend to run side by side.
Deal deal_tiles(const DealRequest& request, uint32_t members);

}  // namespace fttt::library
