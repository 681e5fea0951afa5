// Whether a node's views, settings and scalars suit each other. Its views must name values of the graph.
#pragma once

#include "runtime/graph/graph.hpp"

namespace fttt::graph {

Result<void> check_shapes(const MatmulNode& node, const Graph& graph);
Result<void> check_shapes(const ProgramNode& node, const Graph& graph);
Result<void> check_shapes(const ElementwiseNode& node, const Graph& graph);
Result<void> check_shapes(const NormNode& node, const Graph& graph);
Result<void> check_shapes(const RotateNode& node, const Graph& graph);
Result<void> check_shapes(const RegroupNode& node, const Graph& graph);
Result<void> check_shapes(const PickNode& node, const Graph& graph);
Result<void> check_shapes(const ArgMaxNode& node, const Graph& graph);
Result<void> check_shapes(const AppendNode& node, const Graph& graph);
Result<void> check_shapes(const AttentionNode& node, const Graph& graph);
Result<void> check_shapes(const ExchangeNode& node, const Graph& graph);
Result<void> check_shapes(const SelectNode& node, const Graph& graph);

}  // namespace fttt::graph
