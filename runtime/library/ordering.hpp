// Members are not in step, so a node may use a tensor that an earlier one wrote only after a barrier.
#pragma once

#include "runtime/library/node.hpp"

namespace fttt::library {

// A node other than a loop, with its steps.
struct WrittenNode {
  std::vector<graph::Access> accesses;
  NodeSteps steps;
  bool after_barrier = false;
  uint32_t epoch = 0;  // How many barriers that always happen come before it.
  bool in_loop = false;
};

// `written` has the graph's nodes in the order of graph::for_each_node(). This fills in their last three
// fields.
void place_barriers(const graph::Graph& graph, std::span<WrittenNode> written);

// After that: lets a sweep's addends be read during the sweep before, if they are complete by then.
void read_addends_early(std::span<WrittenNode> written);

}  // namespace fttt::library
