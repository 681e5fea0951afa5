// The two nodes that only a list of cards has. The gateway does an exchange's work, so members just wait for
// it.
#include "runtime/graph/divide.hpp"
#include "runtime/library/vector_steps.hpp"

namespace fttt::library {

pto::Verdict<NodeSteps> write_steps(const graph::ExchangeNode& node, const NodeContext& context) {
  StepWriter out{context, graph::accesses_of(node)};
  abi::ExchangeStep& step = out.add(abi::Op::exchange).step.exchange;
  step = graph::step_of(node, context.graph);
  step.target = out.port(node.y).tensor;
  step.source = node.part ? out.port(*node.part).tensor : step.target;
  NodeSteps steps{.lists = {out.finish()},
                  .list_of_member = std::vector<uint32_t>(context.placement.member_count())};
  steps.is_barrier = true;
  return steps;
}

// A row is stored from where it landed, unless it must be narrowed.
pto::Verdict<NodeSteps> write_steps(const graph::SelectNode& node, const NodeContext& context) {
  constexpr Strip single_row{1, 1};
  constexpr uint32_t tiles_at_once = 32;
  const TensorShape y = context.graph.shape_of(node.y);
  const Deal deal =
      deal_tiles({y.rows, 1, y.tile_columns(), 1, Cut::rows_first}, context.placement.member_count());
  NodeSteps steps = write_shares(context, deal, [&](const Part& part) {
    VectorWriter out{context, graph::accesses_of(node)};
    out.repeat(part.strips(1), [&](const Index& number) {
      const Index row = part.first_row() + number;
      out.look_up(row + node.blocks, true);
      const Index block =
          Index::variable(abi::variable::found) * (int64_t{y.tile_columns()} * faces_per_tile);
      out.cut(part.tiles, tiles_at_once, [&](const Index& first, uint32_t tiles) {
        const Index face = (part.first_tile + first) * faces_per_tile;
        const uint32_t faces = tiles * faces_per_tile;
        BufferName buffer = loaded_buffer(0);
        out.load_rows(out.port(node.x), row, block + face, faces, single_row, buffer);
        if (y.format == tile::Format::bf16) {
          NamedStep& named = out.add(abi::Op::convert);
          named.source = std::exchange(buffer, loaded_buffer(1));
          abi::ConvertStep& step = named.step.convert;
          step.runs = 1;
          step.from = step.to = tiles * tile::side;
          step.source_format = hardware_code(tile::Format::fp32);
          step.target_format = hardware_code(y.format);
          out.commit(named, buffer, single_row.bytes(faces, y.format));
        }
        out.store_rows(out.port(node.y), row, face, faces, single_row, buffer);
      });
    });
    return out.finish();
  });
  steps.dealt = {&node.y};
  return steps;
}

}  // namespace fttt::library
