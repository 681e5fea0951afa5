#include "runtime/exec/non_finite_results.hpp"

#include "runtime/base/log.hpp"

namespace fttt::exec {
namespace {

NonFiniteMap non_finite_in(const library::TensorUse& use, const Operand& operand) {
  if (!use.loaded || use.is_mask) return nullptr;
  if (operand.tensor == nullptr) return find_non_finite(use.shape, operand.values(), operand.host_format);
  return operand.tensor->non_finite ? *operand.tensor->non_finite : nullptr;
}

bool can_follow(const graph::Graph& graph) {
  return std::ranges::all_of(graph.nodes(), [&](const graph::Node& node) {
    const auto* matmul = std::get_if<graph::MatmulNode>(&node.what);
    return matmul != nullptr &&
           std::ranges::all_of(graph::accesses_of(*matmul), [&](const graph::Access& access) {
             return access.view->region == Region::whole(graph.matrix_of(*access.view));
           });
  });
}

// Turns the operands' maps before the launch into those after it. True if a row of some x was not finite.
bool follow(const graph::Graph& graph, std::vector<NonFiniteMap>& operands) {
  std::vector<NonFiniteMap> results(graph.values().size());
  std::vector<NonFiniteMap*> map_of;
  auto operand = operands.begin();
  for (const graph::Value& value : graph.values())
    map_of.push_back(value.travel ? &results[map_of.size()] : &*operand++);
  bool spoils_rows = false;
  for (const graph::Node& node : graph.nodes()) {
    const auto& matmul = std::get<graph::MatmulNode>(node.what);
    const NonFiniteMap x = *map_of[matmul.x.value];
    const NonFiniteMap addend = matmul.addend ? *map_of[matmul.addend->value] : nullptr;
    spoils_rows = spoils_rows || x;
    *map_of[matmul.y.value] = non_finite_of_matmul(graph.matrix_of(matmul.y), x, addend, matmul.relu);
  }
  return spoils_rows;
}

}  // namespace

std::vector<NonFiniteMap> find_non_finite_results(const graph::Graph& graph,
                                                  const compiler::Executable& executable,
                                                  std::span<const Operand> operands) {
  std::vector<NonFiniteMap> maps;
  std::string found;
  for (size_t index = 0; index < operands.size(); index++) {
    NonFiniteMap map = non_finite_in(executable.tensors()[index], operands[index]);
    if (!map) continue;
    found += fmt::format("operand {} has {}; ", index, describe(*map));
    maps.resize(operands.size());
    maps[index] = std::move(map);
  }
  if (maps.empty()) return maps;
  if (!can_follow(graph)) {
    warn(found +
         "if a tile program or a graph takes them into a matrix product, that counts them as large numbers, "
         "and its results are wrong");
    return {};
  }
  warn(found + (follow(graph, maps) ? "the results of such a row are NaN" : "they pass into the result"));
  return maps;
}

}  // namespace fttt::exec
