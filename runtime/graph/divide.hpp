// From one graph to a graph for each card of a list.
//
// A matmul gives each card the columns of y for which it holds the weight, and attention those of its heads.
// Such a result stays cut for as long as its readers can work on columns apart. For any other reader the
// cards exchange their columns, and each runs that node whole. No sum crosses cards, so the bits are those of
// one card.
#pragma once

#include "runtime/graph/graph.hpp"
#include "runtime/tensor/cut.hpp"

namespace fttt::graph {

// Each card's graph has the same operands as the whole one. A weight or a cache is that card's part.
struct Division {
  // Rows that are picked from a weight. Every card picks a row for each id, and the row from the card that
  // holds that id is then selected.
  struct Lookup {
    RowScalars rows;
    uint32_t count;
    Edges edges;
  };

  // Writes all the scalars of one card's graph.
  void write_scalars(uint32_t card, std::span<const uint32_t> given, const abi::ExchangeScalars& exchanges,
                     std::span<uint32_t> out) const;

  std::vector<Graph> graphs;       // One may have no nodes.
  std::vector<Edges> output_cuts;  // By operand. Unless it is empty, each card writes only these columns.
  std::vector<Lookup> lookups;
  uint32_t exchanges = 0, rounds = 0;  // Of a launch.
};

// The graph must have passed its check. The first `host_operands` are in host memory if they are written, so
// they may be cut. Any other operand that is written is written whole on every card.
Result<Division> divide(const Graph& graph, std::span<const uint32_t> banks, uint32_t host_operands);

// The step for an exchange. The caller fills in its tensors.
abi::ExchangeStep step_of(const ExchangeNode& node, const Graph& graph);

}  // namespace fttt::graph
