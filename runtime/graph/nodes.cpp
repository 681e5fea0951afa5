#include "runtime/graph/nodes.hpp"

namespace fttt::graph {
namespace {

Access reading(const View& view) { return {&view, true, false}; }
Access writing(const View& view) { return {&view, false, true}; }

std::vector<Access> with_optional(std::vector<Access> accesses, const std::optional<View>& view) {
  if (view) accesses.push_back(reading(*view));
  return accesses;
}

void mark_accesses(std::span<const pto::Op> ops, std::vector<Access>& accesses) {
  for (const pto::Op& op : ops) {
    if (const auto* load = std::get_if<pto::Load>(&op.what)) accesses.at(load->from.tensor).reads = true;
    if (const auto* store = std::get_if<pto::Store>(&op.what)) accesses.at(store->to.tensor).writes = true;
    if (const auto* loop = std::get_if<pto::Repeat>(&op.what)) mark_accesses(loop->body, accesses);
  }
}

}  // namespace

std::vector<Access> accesses_of(const ProgramNode& node) {
  std::vector<Access> accesses;
  accesses.reserve(node.tensors.size());
  for (const View& view : node.tensors) accesses.push_back({&view, false, false});
  for (const pto::Path& path : node.checked->paths()) mark_accesses(path.ops, accesses);
  return accesses;
}

std::vector<Access> accesses_of(const MatmulNode& node) {
  return with_optional({reading(node.x), reading(node.weight), writing(node.y)}, node.addend);
}

std::vector<Access> accesses_of(const ElementwiseNode& node) {
  return with_optional({reading(node.a), writing(node.y)}, node.b);
}

std::vector<Access> accesses_of(const NormNode& node) {
  return with_optional({reading(node.x), writing(node.y)}, node.gain);
}

std::vector<Access> accesses_of(const RotateNode& node) {
  return {reading(node.x), reading(node.angles), writing(node.y)};
}

std::vector<Access> accesses_of(const RegroupNode& node) { return {reading(node.x), writing(node.y)}; }

std::vector<Access> accesses_of(const PickNode& node) { return {reading(node.table), writing(node.y)}; }

std::vector<Access> accesses_of(const ArgMaxNode& node) { return {reading(node.x), writing(node.y)}; }

std::vector<Access> accesses_of(const AppendNode& node) {
  return {reading(node.keys), reading(node.values), writing(node.cache)};
}

std::vector<Access> accesses_of(const AttentionNode& node) {
  return with_optional({reading(node.q), reading(node.cache), writing(node.y)}, node.mask);
}

std::vector<Access> accesses_of(const ExchangeNode& node) {
  return with_optional({writing(node.y)}, node.part);
}

std::vector<Access> accesses_of(const SelectNode& node) { return {reading(node.x), writing(node.y)}; }

}  // namespace fttt::graph
