// Builds a graph as <fttt/graph.h> describes it: nodes give their results' shapes, and nobody names a
// result's format, how it travels, or a scalar's interval. lower() chooses those.
#pragma once

#include <fttt/graph.h>

#include "runtime/graph/graph.hpp"

namespace fttt::graph {

// A call that fails changes nothing.
class Builder {
 public:
  // What a handle shows all or part of.
  struct Source {
    enum class Kind : uint8_t { input, output, bound, result, scalars };

    Kind kind;
    TensorShape shape;               // Of scalars: one row for each.
    bool any_format = false;         // Its node can write FP32 or BF16.
    bool writable = false;           // Of a bound tensor.
    uint32_t most = UINT32_MAX;      // The largest scalar that every use allows.
    std::vector<Interval> bounds{};  // What programs allow of each scalar. Empty if none uses them.
  };

  struct Part {
    uint32_t source, row, column, rows, columns;
  };

  struct Operation {
    ft_tt_node node;  // `into` always names its y, even if the caller gave 0.
    ProgramNode program{};
    std::vector<ft_tt_value> tensors{};  // The program's.
  };

  Result<ft_tt_value> input(uint32_t rows, uint32_t columns, tile::Format format);
  Result<void> output(ft_tt_value value, tile::Format format);
  Result<ft_tt_value> bind(const Tensor& tensor, uint32_t expert);
  Result<ft_tt_value> view(ft_tt_value matrix, uint32_t row, uint32_t column, uint32_t rows,
                           uint32_t columns);
  Result<ft_tt_value> scalars(uint32_t count);
  Result<ft_tt_value> add(const ft_tt_node& node);
  // Fills in the zeros of node.tensors.
  Result<void> add_program(const ft_tt_node& node, pto::Program program, pto::Checked checked);

  struct Bound {
    Tensor tensor;
    uint32_t expert;
    ft_tt_value value;
  };

  std::span<const Source> sources() const { return sources_; }
  std::span<const Operation> operations() const { return operations_; }
  std::span<const Bound> bound() const { return bound_; }
  const Part& part(ft_tt_value value) const { return parts_[value - 1]; }
  const Source& source_of(ft_tt_value value) const { return sources_[part(value).source]; }
  TensorShape shape_of(ft_tt_value value) const;

 private:
  class Shapes;

  ft_tt_value add_source(const Source& source);
  Result<void> check_value(std::string_view field, ft_tt_value value) const;
  Result<void> check_target(std::string_view field, ft_tt_value value) const;
  Result<std::vector<Interval>> bounds_with(ft_tt_value scalars, const pto::Checked& program) const;

  std::vector<Source> sources_;
  std::vector<Part> parts_;  // By handle, from 1.
  std::vector<Operation> operations_;
  std::vector<Bound> bound_;
  uint32_t scalar_count_ = 0;
};

// The graph's operands are the inputs and outputs, and then builder.bound(), each in the order of
// declaration. `fidelity` is for the nodes that name none.
Result<Graph> lower(const Builder& builder, Fidelity fidelity);

}  // namespace fttt::graph
