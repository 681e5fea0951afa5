// The values that an offset takes over a path's members and the loops around an operation.
#pragma once

#include "runtime/pto/affine.hpp"
#include "runtime/tensor/index.hpp"

namespace fttt::library {

struct Scope {
  uint32_t first_member = 0, member_count = 1;
  uint32_t depth = 0;
  std::array<uint32_t, pto::max_loop_depth> counts{1, 1, 1, 1};
  bool in_scalar_loop = false;
  std::span<const Index> scalars{};  // The program's, as the graph gives them.

  Scope inside(const pto::Repeat& loop) const {
    Scope inner = *this;
    inner.counts[inner.depth++] = loop.count;
    inner.in_scalar_loop = in_scalar_loop || loop.scalar;
    return inner;
  }

  // The same offset, with whatever cannot vary here folded into its base.
  pto::Affine simplify(pto::Affine offset) const {
    if (member_count == 1) {
      offset.base += offset.per_member * first_member;
      offset.per_member = 0;
    }
    for (uint32_t loop = 0; loop < pto::max_loop_depth; loop++) {
      if (counts[loop] == 1) offset.per_loop[loop] = 0;
    }
    return offset;
  }
};

}  // namespace fttt::library
