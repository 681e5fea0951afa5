// Gives each value, and each node's temporary, its place in a launch's table of tensors. Results take turns
// in L1 and in scratch memory, so a long graph needs no more of either than a short one.
#pragma once

#include "runtime/library/ordering.hpp"
#include "runtime/library/schedule.hpp"

namespace fttt::library {

// By node, the tensors that its steps name. It adds those to the schedule, whose placement must be set.
std::vector<std::vector<uint16_t>> place_tensors(const graph::Graph& graph,
                                                 std::span<const WrittenNode> written, Schedule& schedule);

}  // namespace fttt::library
