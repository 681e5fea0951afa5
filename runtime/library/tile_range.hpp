// Blocks and views measured in Tensix tiles.
#pragma once

#include "runtime/library/scope.hpp"
#include "runtime/pto/rejection.hpp"
#include "runtime/tensor/index.hpp"

namespace fttt::library {

// Tiles along one axis.
struct TileSpan {
  Index first;
  uint32_t count = 0;
};

struct TileRange {
  TileSpan rows, columns;
};

// Elements along one axis of something that has `limit` of them.
struct ElementSpan {
  pto::Affine first;
  uint32_t count = 0, limit = 0;
};

// An offset in the variables of the card's steps.
Index index_of(const Scope& scope, const pto::Affine& offset);

// A span starts on a tile boundary. It ends on one too, or at the edge, where the padding is zero.
pto::Verdict<TileSpan> whole_tiles(const Scope& scope, const ElementSpan& span, std::string_view operand,
                                   std::string_view axis);

}  // namespace fttt::library
