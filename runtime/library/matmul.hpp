// How a matmul is laid over cores.
#pragma once

#include "runtime/library/node.hpp"

namespace fttt::library {

// Four readers a bank fit its port's row, keep it busy and outrun it in arithmetic. More only share links.
inline constexpr uint32_t bank_readers = 32;

// What a matmul asks of its placement, given how many cores there are.
struct MatmulWish {
  uint32_t members;
  bool multicast;
};
MatmulWish wish_of(const graph::MatmulNode& node, const graph::Graph& graph, uint32_t usable_cores);

}  // namespace fttt::library
