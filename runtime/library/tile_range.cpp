#include "runtime/library/tile_range.hpp"

#include "runtime/base/arithmetic.hpp"
#include "runtime/tile/format.hpp"

namespace fttt::library {

static_assert(abi::max_loop_depth == pto::max_loop_depth);

Index index_of(const Scope& scope, const pto::Affine& offset) {
  const pto::Affine affine = scope.simplify(offset);
  Index first = Index::variable(abi::variable::member) * affine.per_member + affine.base;
  for (uint32_t depth = 0; depth < pto::max_loop_depth; depth++) {
    if (affine.per_loop[depth] != 0)
      first = std::move(first) + Index::variable(abi::variable::node_loop(depth)) * affine.per_loop[depth];
  }
  for (size_t scalar = 0; scalar < scope.scalars.size(); scalar++)
    first = std::move(first) + scope.scalars[scalar] * affine.per_scalar[scalar];
  return first;
}

pto::Verdict<TileSpan> whole_tiles(const Scope& scope, const ElementSpan& span, std::string_view operand,
                                   std::string_view axis) {
  Index first = index_of(scope, span.first);
  const bool at_edge = first == int64_t{span.limit} - span.count;
  if (!first.is_multiple_of(tile::side))
    return pto::decline(operand, "on the card, {} must start at a multiple of {}", axis, tile::side);
  if (span.count % tile::side != 0 && !at_edge) {
    return pto::decline(operand, "on the card, its {} {} must be a multiple of {} or reach the edge, at {}",
                        span.count, axis, tile::side, span.limit);
  }
  return TileSpan{std::move(first) / tile::side, ceil_div(span.count, tile::side)};
}

}  // namespace fttt::library
