// The unit of work: nodes that read and write values, inside loops whose counts may be given at each launch.
#pragma once

#include <variant>

#include "runtime/graph/nodes.hpp"

namespace fttt::graph {

inline constexpr uint32_t max_scalars = 8192;

// How a result gets from the node that writes it to the nodes that read it.
enum class Travel : uint8_t {
  in_l1,         // Spread over the members' L1. One that does not fit goes through DRAM.
  through_dram,  // By way of the device's scratch memory.
};

struct Value {
  TensorShape shape;
  std::optional<Travel> travel{};  // Empty for an operand, which each launch gives.
};

struct Node;

struct Repeat {
  Index count;  // A constant, or one scalar.
  std::vector<Node> body;
};

struct Node {
  std::variant<MatmulNode, ProgramNode, ElementwiseNode, NormNode, RotateNode, RegroupNode, PickNode,
               ArgMaxNode, AppendNode, AttentionNode, ExchangeNode, SelectNode, Repeat>
      what;
};

// Nodes run in the order in which they were added. The builder refuses nothing; check() does.
class Graph {
 public:
  // A launch gives operands and scalars in the order of these calls.
  View operand(const TensorShape& shape) { return add_value({shape}); }
  Index scalar(uint32_t least, uint32_t most);
  RowScalars row_scalars(uint32_t count, uint32_t least, uint32_t most);

  // Only while no node uses the operand.
  View reshape(ValueId operand, const TensorShape& shape) {
    values_[operand].shape = shape;
    return {operand, Region::whole(shape)};
  }
  // The next scalars are the library's own, and do not count towards max_scalars.
  void end_callers_scalars() { callers_scalars_ = scalars_.size(); }
  size_t callers_scalars() const { return callers_scalars_.value_or(scalars_.size()); }

  // One node must write all of it, before any node reads it.
  View result(const TensorShape& shape, Travel travel) { return add_value({shape, travel}); }

  void add(MatmulNode node) { open_body().push_back({std::move(node)}); }
  template <class Leaf>
  void add(Leaf node) {
    open_body().push_back({std::move(node)});
  }

  // The nodes that body(index) adds run `count` times.
  template <class Body>
  void repeat(const Index& count, Body body) {
    open_body().push_back({Repeat{count, {}}});
    body(Index::variable(abi::variable::graph_loop(depth_++)));
    depth_--;
  }

  std::span<const Value> values() const { return values_; }
  std::span<const Interval> scalars() const { return scalars_; }
  std::span<const Node> nodes() const { return nodes_; }
  const TensorShape& matrix_of(const View& view) const { return values_[view.value].shape; }
  TensorShape shape_of(const View& view) const { return view.region.shape_in(matrix_of(view)); }

  // The interval of every variable, by number. Those of loops and members are left at zero.
  std::vector<Interval> variables() const;

 private:
  View add_value(const Value& value);
  std::vector<Node>& open_body();

  std::vector<Value> values_;
  std::vector<Interval> scalars_;
  std::vector<Node> nodes_;
  uint32_t depth_ = 0;
  std::optional<size_t> callers_scalars_;
};

// Part of a view. `row` and `column` count from its corner.
View part_of(const View& view, const Index& row, const Index& column, uint32_t rows, uint32_t columns);

// Calls visit(node) for each node but the loops, in order, and once however often its loops run.
template <class Visit>
void for_each_node(std::span<const Node> nodes, Visit&& visit) {
  for (const Node& node : nodes) {
    std::visit(
        [&]<class What>(const What& what) {
          if constexpr (std::is_same_v<What, Repeat>) {
            for_each_node(what.body, visit);
          } else {
            visit(what);
          }
        },
        node.what);
  }
}

TensorShape shape_of(const pto::TensorDeclaration& declaration);
pto::TensorDeclaration declaration_of(const TensorShape& shape);  // A cache is declared as a dense tensor.

// The graphs of one node. A matmul's operands are x, the weight, y and any addend; a program's are its
// tensors.
struct Matmul {
  uint32_t m = 1;
  TensorShape weight;
  Addend addend = Addend::none;
  bool relu = false;
  bool bf16_output = false;
};
Graph graph_of(const Matmul& matmul, Fidelity fidelity = Fidelity::standard);
Graph graph_of(pto::Program program, pto::Checked checked, Fidelity fidelity = Fidelity::standard);

}  // namespace fttt::graph
