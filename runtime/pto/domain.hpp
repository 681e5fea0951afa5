// A box of members, loop iterations and scalars that are checked together, and what an offset does across it.
#pragma once

#include <vector>

#include "runtime/pto/affine.hpp"
#include "runtime/pto/cells.hpp"

namespace fttt::pto {

struct Domain {
  Point low, high;  // Both are inside.
};

// The least and greatest values, saturated instead of wrapped.
struct Interval {
  int64_t low = 0, high = 0;
};
Interval range_of(const Affine& affine, const Domain& domain);

// The same offset for loops that count from 0 at the domain's first iteration.
Affine rebase(const Affine& affine, const Domain& domain);

// Every value of an offset that is known to stay within [0, limit), in rising order.
std::vector<uint32_t> values_of(const Affine& offset, const Domain& domain, uint32_t limit);

struct Origin {
  Affine row, column;  // Rebased.
};

// Where a subview starts, for an offset that stays within the grid. Empty if that is not affine, as when the
// offset runs off the end of one N8 strip into the next.
std::optional<Origin> origin_of(const Affine& offset, const Domain& domain, const Geometry& grid);

}  // namespace fttt::pto
