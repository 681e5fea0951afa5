// Members are not in step, so a node may use a tensor that an earlier one wrote only after a barrier.
#pragma once

#include <set>

#include "runtime/graph/graph.hpp"

namespace fttt::library {

// The addresses of the MatmulNodes and ProgramNodes before which all members must meet. Results in L1 need no
// barrier: their rings and channels order them.
std::set<const void*> nodes_after_barriers(const graph::Graph& graph);

}  // namespace fttt::library
