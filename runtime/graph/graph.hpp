// The unit of work: nodes that read and write values, inside loops whose counts may be given at each launch.
#pragma once

#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "runtime/pto/check.hpp"
#include "runtime/tensor/region.hpp"

namespace fttt::graph {

inline constexpr uint32_t max_scalars = 1024;

enum class Fidelity : uint32_t { standard, lofi, hifi2, hifi3, hifi4 };

// How a result gets from the node that writes it to the nodes that read it.
enum class Travel : uint8_t {
  kept,          // Each member keeps its own columns in L1, for a later matmul's addend.
  to_all,        // Each member sends its columns to the L1 of all the others, for a later matmul's x.
  through_dram,  // By way of the device's scratch memory, for any use and any size.
};

using ValueId = uint32_t;

struct Value {
  TensorShape shape;
  std::optional<Travel> travel{};  // Empty for an operand, which each launch gives.
};

struct View {
  ValueId value = 0;
  Region region;
  bool operator==(const View&) const = default;
};

enum class Addend : uint8_t { none, bias, matrix };

// How a matmul's y is dealt to the members.
enum class Split : uint8_t {
  columns,           // Each member takes some columns of every row.
  rows_and_columns,  // Each group takes an equal number of rows, and deals their columns to its members.
};

// y = relu(x W + addend), where the addend and the ReLU are optional.
struct MatmulNode {
  View x, weight, y;
  Addend addend_kind = Addend::none;
  std::optional<View> addend{};
  bool relu = false;
  Fidelity fidelity = Fidelity::standard;
  Split split = Split::columns;
};

// A user's own tile program, checked for as many members as the graph will run on.
struct ProgramNode {
  std::shared_ptr<const pto::Program> program;
  std::shared_ptr<const pto::Checked> checked;
  std::vector<View> tensors;  // One for each that it declares.
  Fidelity fidelity = Fidelity::standard;
};

struct Node;

struct Repeat {
  Index count;  // A constant, or one scalar.
  std::vector<Node> body;
};

struct Node {
  std::variant<MatmulNode, ProgramNode, Repeat> what;
};

// Nodes run in the order in which they were added. The builder refuses nothing; check() does.
class Graph {
 public:
  // A launch gives operands and scalars in the order of these calls.
  View operand(const TensorShape& shape) { return add_value({shape}); }
  Index scalar(uint32_t least, uint32_t most);

  // One node must write all of it, before any node reads it.
  View result(const TensorShape& shape, Travel travel) { return add_value({shape, travel}); }

  void add(MatmulNode node) { open_body().push_back({std::move(node)}); }
  void add(ProgramNode node) { open_body().push_back({std::move(node)}); }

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
};

// Part of a view. `row` and `column` count from its corner.
View part_of(const View& view, const Index& row, const Index& column, uint32_t rows, uint32_t columns);

// What a node does with one of its views.
struct Access {
  const View* view;
  bool reads, writes;
};
std::vector<Access> accesses_of(const MatmulNode& node);
std::vector<Access> accesses_of(const ProgramNode& node);

// Calls visit(node) for each matmul and program, in order, and once however often its loops run.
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
