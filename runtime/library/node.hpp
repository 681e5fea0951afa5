// What each kind of node is given in order to write its steps, and what it gives back.
#pragma once

#include "runtime/library/placement.hpp"
#include "runtime/library/steps.hpp"

namespace fttt::library {

// Where members find a value.
struct Home {
  uint16_t tensor =
      0;  // Of an operand, or of a result that goes through DRAM: its place in a launch's table.
  // Of a result in L1: the member's own columns, and all columns once they have been handed over.
  BufferName own{}, all{};
  uint16_t channel = 0;  // For that hand-over.
};

struct NodeContext {
  const graph::Graph& graph;
  const Placement& placement;
  std::span<const Home> homes;  // By value.
  // The channel on which a group shares what all its members load. Empty if each reads that for itself.
  std::optional<uint16_t> sharing_channel;
  TermTable& terms;
};

// The tiles of a view that a node stores.
struct Coverage {
  TileMask mask{};   // Null if it stores all of them.
  bool once = true;  // And none of them twice.
};

// Members that do the same thing share one list. Every list has the same channel steps in the same order.
struct NodeSteps {
  std::vector<StepList> lists;
  std::vector<uint32_t> list_of_member;
  std::vector<Coverage> coverage;  // In the order of graph::accesses_of(); only for those that write.
};

// One of each for every kind of node.
pto::Verdict<NodeSteps> write_steps(const graph::MatmulNode& node, const NodeContext& context);
pto::Verdict<NodeSteps> write_steps(const graph::ProgramNode& node, const NodeContext& context);

// The PTO program that defines a node's arithmetic. Its tensors are in the order of graph::accesses_of().
// A matmul's is for one member, and its steps give what the card would give for that program.
pto::Program program_of(const graph::MatmulNode& node, const graph::Graph& graph);
pto::Program program_of(const graph::ProgramNode& node, const graph::Graph& graph);

}  // namespace fttt::library
