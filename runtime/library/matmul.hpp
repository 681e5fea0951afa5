// How a matmul is laid over cores.
#pragma once

#include "runtime/library/node.hpp"

namespace fttt::library {

// The members, counted from the first, that get some of a y with this many columns.
uint32_t working_members(uint32_t columns, uint32_t members);

// What a matmul asks of its placement, given how many cores there are.
struct MatmulWish {
  uint32_t members;
  bool multicast;
};
MatmulWish wish_of(const graph::MatmulNode& node, const graph::Graph& graph, uint32_t usable_cores);

}  // namespace fttt::library
