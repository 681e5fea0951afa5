#include "runtime/graph/graph.hpp"

namespace fttt::graph {
namespace {

void mark_accesses(std::span<const pto::Op> ops, std::vector<Access>& accesses) {
  for (const pto::Op& op : ops) {
    if (const auto* load = std::get_if<pto::Load>(&op.what)) accesses.at(load->from.tensor).reads = true;
    if (const auto* store = std::get_if<pto::Store>(&op.what)) accesses.at(store->to.tensor).writes = true;
    if (const auto* loop = std::get_if<pto::Repeat>(&op.what)) mark_accesses(loop->body, accesses);
  }
}

}  // namespace

Index Graph::scalar(uint32_t least, uint32_t most) {
  scalars_.push_back({least, most});
  return Index::variable(abi::variable::scalar(scalars_.size() - 1));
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

std::vector<Access> accesses_of(const MatmulNode& node) {
  std::vector<Access> accesses{{&node.x, true, false}, {&node.weight, true, false}, {&node.y, false, true}};
  if (node.addend) accesses.push_back({&*node.addend, true, false});
  return accesses;
}

std::vector<Access> accesses_of(const ProgramNode& node) {
  std::vector<Access> accesses;
  accesses.reserve(node.tensors.size());
  for (const View& view : node.tensors) accesses.push_back({&view, false, false});
  for (const pto::Path& path : node.checked->paths()) mark_accesses(path.ops, accesses);
  return accesses;
}

TensorShape shape_of(const pto::TensorDeclaration& declaration) {
  TensorShape shape{TensorShape::Kind::weight, tile::Format::bf16, declaration.rows, declaration.columns};
  if (declaration.storage == pto::Storage::dense) shape.kind = TensorShape::Kind::dense;
  if (declaration.dtype == pto::DType::fp32) shape.format = tile::Format::fp32;
  if (declaration.storage == pto::Storage::weight_bfp8) shape.format = tile::Format::bfp8;
  if (declaration.storage == pto::Storage::weight_bfp4) shape.format = tile::Format::bfp4;
  return shape;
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
  graph.add(ProgramNode{std::make_shared<pto::Program>(std::move(program)),
                        std::make_shared<pto::Checked>(std::move(checked)), std::move(tensors), fidelity});
  return graph;
}

}  // namespace fttt::graph
