// Checks that a graph is well formed for every value of its scalars. It needs no knowledge of the card.
#pragma once

#include "runtime/graph/graph.hpp"

namespace fttt::graph {

// Shapes agree, views stay inside their values, each result is written once and before it is read, and each
// travels in a way that its readers can take. In a graph of several nodes, an error names the node.
Result<void> check(const Graph& graph);

}  // namespace fttt::graph
