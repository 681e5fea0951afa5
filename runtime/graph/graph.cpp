#include "runtime/graph/graph.hpp"

namespace fttt::graph {

Index Graph::scalar(uint32_t least, uint32_t most) {
  scalars_.push_back({least, most});
  return Index::variable(abi::variable::scalar(scalars_.size() - 1));
}

RowScalars Graph::row_scalars(uint32_t count, uint32_t least, uint32_t most) {
  const auto first = static_cast<RowScalars>(scalars_.size());
  // More than the limit are refused by the check.
  scalars_.insert(scalars_.end(), std::min(count, max_scalars + 1), {least, most});
  return first;
}

View Graph::add_value(const Value& value) {
  values_.push_back(value);
  values_.back().shape.experts = 1;  // A launch chooses one matrix of a stack.
  return {static_cast<ValueId>(values_.size() - 1), Region::whole(value.shape)};
}

std::vector<Node>& Graph::open_body() {
  std::vector<Node>* body = &nodes_;
  for (uint32_t depth = 0; depth < depth_; depth++) body = &std::get<Repeat>(body->back().what).body;
  return *body;
}

std::vector<Interval> Graph::variables() const {
  std::vector<Interval> all(abi::variable::first_scalar);
  all.insert(all.end(), scalars_.begin(), scalars_.end());
  return all;
}

View part_of(const View& view, const Index& row, const Index& column, uint32_t rows, uint32_t columns) {
  return {view.value, {view.region.row + row, view.region.column + column, rows, columns}};
}

TensorShape shape_of(const pto::TensorDeclaration& declaration) {
  TensorShape shape{TensorShape::Kind::weight, tile::Format::bf16, declaration.rows, declaration.columns};
  if (declaration.storage == pto::Storage::dense) shape.kind = TensorShape::Kind::dense;
  if (declaration.dtype == pto::DType::fp32) shape.format = tile::Format::fp32;
  if (declaration.storage == pto::Storage::weight_bfp8) shape.format = tile::Format::bfp8;
  if (declaration.storage == pto::Storage::weight_bfp4) shape.format = tile::Format::bfp4;
  return shape;
}

pto::TensorDeclaration declaration_of(const TensorShape& shape) {
  pto::TensorDeclaration declaration{
      shape.rows, shape.columns, shape.format == tile::Format::fp32 ? pto::DType::fp32 : pto::DType::bf16};
  if (shape.kind == TensorShape::Kind::weight) declaration.storage = pto::Storage::weight_bf16;
  if (shape.format == tile::Format::bfp8) declaration.storage = pto::Storage::weight_bfp8;
  if (shape.format == tile::Format::bfp4) declaration.storage = pto::Storage::weight_bfp4;
  return declaration;
}

Graph graph_of(const Matmul& matmul, Fidelity fidelity) {
  Graph graph;
  const auto dense = [&](tile::Format format, uint32_t rows, uint32_t columns) {
    return graph.operand({TensorShape::Kind::dense, format, rows, columns});
  };
  const uint32_t n = matmul.weight.columns;
  MatmulNode node{.x = dense(tile::Format::bf16, matmul.m, matmul.weight.rows),
                  .weight = graph.operand(matmul.weight),
                  .y = dense(matmul.bf16_output ? tile::Format::bf16 : tile::Format::fp32, matmul.m, n),
                  .addend_kind = matmul.addend,
                  .relu = matmul.relu,
                  .fidelity = fidelity};
  if (matmul.addend != Addend::none)
    node.addend = dense(tile::Format::fp32, matmul.addend == Addend::bias ? 1 : matmul.m, n);
  graph.add(std::move(node));
  return graph;
}

Graph graph_of(pto::Program program, pto::Checked checked, Fidelity fidelity) {
  Graph graph;
  std::vector<View> tensors;
  for (const pto::TensorDeclaration& declaration : checked.tensors())
    tensors.push_back(graph.operand(shape_of(declaration)));
  std::vector<Index> scalars;
  for (const auto& [least, most] : checked.scalars()) scalars.push_back(graph.scalar(least, most));
  graph.add(ProgramNode{std::make_shared<pto::Program>(std::move(program)),
                        std::make_shared<pto::Checked>(std::move(checked)), std::move(tensors), fidelity,
                        std::move(scalars)});
  return graph;
}

}  // namespace fttt::graph
