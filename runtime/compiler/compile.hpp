// From a graph and a chip's topology to an executable. It needs no device.
#pragma once

#include "runtime/compiler/executable.hpp"

namespace fttt::compiler {

// Checks the graph, chooses its cores, and compiles it.
Result<Executable> compile(const graph::Graph& graph, const library::Target& target,
                           const library::PlacementRequest& request = {});

// The last of those steps, for a caller who needs to know which bundle of a program was refused.
pto::Verdict<Executable> compile_placed(const graph::Graph& graph, const Topology& topology,
                                        const library::Placement& placement);

// See Executable::in_place.
std::optional<std::pair<uint32_t, uint32_t>> in_place_operands(const graph::Graph& graph);

}  // namespace fttt::compiler
