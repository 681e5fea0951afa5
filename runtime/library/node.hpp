// What each kind of node is given in order to write its steps, and what it gives back.
#pragma once

#include "runtime/library/deal.hpp"
#include "runtime/library/placement.hpp"
#include "runtime/library/settled.hpp"
#include "runtime/library/steps.hpp"

namespace fttt::library {

struct NodeContext {
  const graph::Graph& graph;
  const Placement& placement;
  // The channel on which a group shares what all its members load. Empty if each reads that for itself.
  std::optional<uint16_t> sharing_channel;
  uint8_t barrier_channel;
  bool is_subroutine;
  const std::vector<bool>& is_constant;    // By value: it is an operand that no node writes.
  const graph::MatmulNode* matmul_before;  // If that is what always runs just before this node.
  std::span<const uint32_t> busy_tiles;    // By member: its columns of the matmuls on the same x just before.
  TermTable& terms;
  OwnTable& own;
  WordTable& words;
  SettledScalars& settled;
};

// The tiles of a view that a node stores.
struct Coverage {
  TileMask mask{};   // Null if it stores all of them.
  bool once = true;  // And none of them twice.
  // False if it stores parts of tiles, or if scalars choose what it stores. The mask then has what is sure.
  bool exact = true;
};

// Members that do the same thing share one list. Every list has the same channel steps in the same order. A
// step names a tensor by its place in graph::accesses_of().
struct NodeSteps {
  std::vector<StepList> lists;
  std::vector<uint32_t> list_of_member;
  std::vector<Coverage>
      coverage{};  // By access, for those that write. It may be empty if all are stored whole.

  // Of these views, each member touches only its share.
  Deal deal{};
  std::vector<const graph::View*> dealt{};
  // A tensor through which the node's members pass their partial results. It comes after the accesses.
  std::optional<TensorShape> temporary{};
  // It starts only once every member has got there, and is complete before any goes on.
  bool is_barrier = false;
};

// One of each for every kind of node.
pto::Verdict<NodeSteps> write_steps(const graph::MatmulNode& node, const NodeContext& context);
pto::Verdict<NodeSteps> write_steps(const graph::ProgramNode& node, const NodeContext& context);
pto::Verdict<NodeSteps> write_steps(const graph::ElementwiseNode& node, const NodeContext& context);
pto::Verdict<NodeSteps> write_steps(const graph::NormNode& node, const NodeContext& context);
pto::Verdict<NodeSteps> write_steps(const graph::RotateNode& node, const NodeContext& context);
pto::Verdict<NodeSteps> write_steps(const graph::RegroupNode& node, const NodeContext& context);
pto::Verdict<NodeSteps> write_steps(const graph::PickNode& node, const NodeContext& context);
pto::Verdict<NodeSteps> write_steps(const graph::ArgMaxNode& node, const NodeContext& context);
pto::Verdict<NodeSteps> write_steps(const graph::AppendNode& node, const NodeContext& context);
pto::Verdict<NodeSteps> write_steps(const graph::AttentionNode& node, const NodeContext& context);
// The placement must have a grid. Its steps name tensors by their places in Sweep::accesses().
NodeSteps write_steps(const Sweep& sweep, const NodeContext& context);
pto::Verdict<NodeSteps> write_steps(const graph::ExchangeNode& node, const NodeContext& context);
pto::Verdict<NodeSteps> write_steps(const graph::SelectNode& node, const NodeContext& context);

// The PTO program that defines a node's arithmetic. Its tensors are in the order of graph::accesses_of().
// A matmul's is for one member, and its steps give what the card would give for that program.
pto::Program program_of(const graph::MatmulNode& node, const graph::Graph& graph);
pto::Program program_of(const graph::ProgramNode& node, const graph::Graph& graph);
pto::Program program_of(const graph::ElementwiseNode& node, const graph::Graph& graph);
pto::Program program_of(const graph::NormNode& node, const graph::Graph& graph);
pto::Program program_of(const graph::RotateNode& node, const graph::Graph& graph);
pto::Program program_of(const graph::RegroupNode& node, const graph::Graph& graph);
pto::Program program_of(const graph::ArgMaxNode& node, const graph::Graph& graph);
// These run once for each of the node's rows that is in use. Their scalars are that row's number, and then
// its own scalars: the row to pick, or the slot and the length.
pto::Program program_of(const graph::PickNode& node, const graph::Graph& graph);
pto::Program program_of(const graph::AppendNode& node, const graph::Graph& graph);
pto::Program program_of(const graph::AttentionNode& node, const graph::Graph& graph);
pto::Program program_of(const graph::SelectNode& node, const graph::Graph& graph);
// What one card adds to y.
pto::Program program_of(const graph::ExchangeNode& node, const graph::Graph& graph);

}  // namespace fttt::library
