// Blocks and views measured in Tensix tiles.
#pragma once

#include "firmware/abi/step.hpp"
#include "runtime/ops/scope.hpp"
#include "runtime/pto/rejection.hpp"

namespace fttt::ops {

// Tiles along one axis.
struct TileSpan {
  pto::Affine first;
  uint32_t count = 0;
};

struct TileRange {
  TileSpan rows, columns;

  // The first tile's offset, where a step down costs `per_row` and a step across `per_column`.
  abi::Offset offset(uint32_t per_row, uint32_t per_column) const;
};

// Elements along one axis of something that has `limit` of them.
struct ElementSpan {
  pto::Affine first;
  uint32_t count = 0, limit = 0;
};

// A span starts on a tile boundary. It ends on one too, or at the edge, where the padding is zero.
pto::Verdict<TileSpan> whole_tiles(const Scope& scope, const ElementSpan& span, std::string_view operand,
                                   std::string_view axis);

}  // namespace fttt::ops
