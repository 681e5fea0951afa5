#include "runtime/compiler/compile.hpp"

#include "runtime/compiler/channel_check.hpp"
#include "runtime/compiler/encode.hpp"
#include "runtime/graph/check.hpp"

namespace fttt::compiler {
namespace {

pto::Verdict<Executable> compile_as_placed(const graph::Graph& graph, const Topology& topology,
                                           library::Placement placement) {
  Executable executable;
  placement.banks = topology.banks.size();
  executable.schedule = FT_TRY(library::schedule(graph, std::move(placement)));
  executable.scalars.assign(graph.scalars().begin(), graph.scalars().end());
  executable.in_place = in_place_operands(graph);
  FT_TRY(check_channels(executable.schedule));
  FT_TRY(encode(executable, topology));
  return executable;
}

}  // namespace

std::optional<std::pair<uint32_t, uint32_t>> in_place_operands(const graph::Graph& graph) {
  const auto* node =
      graph.nodes().size() == 1 ? std::get_if<graph::MatmulNode>(&graph.nodes()[0].what) : nullptr;
  if (node == nullptr || !node->addend || node->addend->region != node->y.region) return std::nullopt;
  const auto operand_number = [&](const graph::View& view) {
    return static_cast<uint32_t>(std::ranges::count(graph.values().first(view.value),
                                                    std::optional<graph::Travel>{}, &graph::Value::travel));
  };
  return std::pair{operand_number(node->y), operand_number(*node->addend)};
}

Result<Executable> compile(const graph::Graph& graph, const library::Target& target,
                           const library::PlacementRequest& request) {
  FT_TRY(graph::check(graph));
  const library::Placement placement = FT_TRY(library::place(target, graph, request));
  pto::Verdict<Executable> executable = compile_placed(graph, target.topology, placement);
  if (!executable) return Failure{executable.error().error()};
  return std::move(*executable);
}

pto::Verdict<Executable> compile_placed(const graph::Graph& graph, const Topology& topology,
                                        const library::Placement& placement) {
  for (const graph::Value& value : graph.values()) {
    if (value.shape.tiles() >
        uint64_t{topology.bank_bytes} * topology.banks.size() / value.shape.tile_bytes())
      return pto::decline("", "{} is larger than the card's DRAM", describe(value.shape));
  }
  pto::Verdict<Executable> executable = compile_as_placed(graph, topology, placement);
  for (library::Placement smaller = placement;
       !executable && smaller.grid && smaller.grid->shrink_workspace();)
    executable = compile_as_placed(graph, topology, smaller);
  if (!executable && placement.grid && placement.l1_result_bytes != 0) {
    library::Placement through_dram = placement;
    through_dram.l1_result_bytes = 0;
    return compile_placed(graph, topology, through_dram);
  }
  if (executable || placement.sharing == library::Sharing::read) return executable;
  // Tiles that a group shares cannot take turns in one buffer, so a program with many may fit only without.
  library::Placement unshared = placement;
  unshared.sharing = library::Sharing::read;
  return compile_as_placed(graph, topology, std::move(unshared));
}

}  // namespace fttt::compiler
