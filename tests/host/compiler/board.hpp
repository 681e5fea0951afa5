// A chip to compile for, with no device behind it.
#pragma once

#include "tests/support/graphs.hpp"
#include "tests/support/support.hpp"

namespace fttt::test {

struct Board {
  // All cores and banks work, and the first core is the gateway.
  Board() : topology{must(topology_from({{1, 0x400}, {14, 1350}}))}, usable{topology.cores()} {
    usable.erase(usable.begin());
  }

  Result<compiler::Executable> compile(const graph::Graph& graph,
                                       const library::PlacementRequest& request = {}) const {
    return compiler::compile(graph, {topology, usable}, request);
  }

  Result<compiler::Executable> matmul(uint32_t m, uint32_t k, uint32_t n,
                                      const library::PlacementRequest& request = {}) const {
    return compile(graph::graph_of({m, weight_matrix(k, n)}), request);
  }

  Topology topology;
  std::vector<NocCoord> usable;
};

inline library::PlacementRequest one_group(uint32_t rows, uint32_t columns,
                                           std::optional<NocCoord> origin = {},
                                           std::optional<uint32_t> leader = {}) {
  return {.group = library::GroupRequest{rows, columns, origin, leader}};
}

inline size_t count_steps(const compiler::Executable& executable, abi::Op op) {
  return std::ranges::count(executable.paths.front().steps, op, &abi::Step::op);
}

}  // namespace fttt::test
