// The two nodes that the mover carries out by itself, a row at a time: picking rows, and regrouping columns.
#include <numeric>

#include "runtime/library/vector_steps.hpp"

namespace fttt::library {
namespace {

constexpr Strip one_row{1, 1};
constexpr uint32_t picked_tiles = 16;  // At a time.

struct Runs {
  uint32_t count, from, to;
  uint64_t from_elements() const { return uint64_t{count} * from; }
  uint64_t to_elements() const { return uint64_t{count} * to; }
};

class RowCopier : public VectorWriter {
 public:
  using VectorWriter::VectorWriter;

  // From the source's line that look_up() found, starting at its face `from_face`, to a row of y. In a weight
  // and in BF16, that face must start a tile.
  void copy(const Port& source, const Index& from_face, const Runs& runs, const Port& y, const Index& row,
            const Index& to_face) {
    using Line = abi::ConvertStep::Line;
    const Index line_tile = Index::variable(abi::variable::found_tile);
    const auto tiles = static_cast<uint32_t>(ceil_div(runs.from_elements(), tile::side));
    Line line = Line::none;
    if (source.matrix.kind == TensorShape::Kind::weight) {
      line = Line::column;
      load(abi::Op::load, source, from_face / faces_per_tile, line_tile, tiles, loaded_buffer(0));
    } else if (source.matrix.format == tile::Format::bf16) {
      line = Line::row;
      load(abi::Op::load, source, line_tile, from_face / faces_per_tile, tiles, loaded_buffer(0));
    } else {
      load_rows(source, Index::variable(abi::variable::found), from_face,
                ceil_div(runs.from_elements(), tile::face_side), one_row, loaded_buffer(0));
    }

    const auto faces = static_cast<uint32_t>(ceil_div(runs.to_elements(), tile::side) * faces_per_tile);
    NamedStep& named = add(abi::Op::convert);
    named.source = loaded_buffer(0);
    abi::ConvertStep& step = named.step.convert;
    step.runs = runs.count;
    step.from = runs.from;
    step.to = runs.to;
    step.source_format = hardware_code(source.matrix.format);
    step.target_format = hardware_code(y.matrix.format);
    step.line = line;
    step.stored_rows = source.matrix.stored_rows();
    commit(named, loaded_buffer(1), one_row.bytes(faces));  // A column is FP32 at first.
    store_rows(y, row, to_face, faces, one_row, loaded_buffer(1));
  }
};

// The fewest runs that end on a boundary in both x and y, and that divide the row. Otherwise the whole row.
Runs bundle_of(const graph::RegroupNode& node, uint32_t source_unit) {
  if (node.from == node.to) return {1, tile::side, tile::side};
  const uint32_t count = node.x.region.columns / node.from;
  const uint32_t least =
      std::lcm(source_unit / std::gcd(source_unit, node.from), tile::side / std::gcd(tile::side, node.to));
  return {count % least == 0 ? least : count, node.from, node.to};
}

}  // namespace

pto::Verdict<NodeSteps> write_steps(const graph::PickNode& node, const NodeContext& context) {
  const TensorShape y = context.graph.shape_of(node.y);
  const Deal deal =
      deal_tiles({y.rows, 1, y.tile_columns(), 1, Cut::rows_first}, context.placement.member_count());
  NodeSteps steps = write_shares(context, deal, [&](const Part& part) {
    RowCopier out{context, graph::accesses_of(node)};
    out.repeat(part.strips(1), [&](const Index& number) {
      const Index row = part.first_row() + number;
      out.look_up(row + node.rows, true);
      out.cut(part.tiles, picked_tiles, [&](const Index& first, uint32_t tiles) {
        const Index face = (part.first_tile + first) * faces_per_tile;
        out.copy(out.port(node.table), face, {1, tiles * tile::side, tiles * tile::side}, out.port(node.y),
                 row, face);
      });
    });
    return out.finish();
  });
  steps.dealt = {&node.y};
  return steps;
}

pto::Verdict<NodeSteps> write_steps(const graph::RegroupNode& node, const NodeContext& context) {
  constexpr uint64_t max_bundle_elements = 16 * 1024;
  const TensorShape x = context.graph.shape_of(node.x);
  const uint32_t unit = x.format == tile::Format::bf16 ? tile::side : tile::face_side;
  const Runs bundle = bundle_of(node, unit);
  if (std::max(bundle.from_elements(), bundle.to_elements()) > max_bundle_elements) {
    return pto::decline(
        "", "regrouping {} columns from runs of {} to runs of {} would take over {} elements at a time",
        x.columns, node.from, node.to, max_bundle_elements);
  }
  const auto from_faces = static_cast<uint32_t>(round_up(bundle.from_elements(), unit) / tile::face_side);
  const auto to_faces = static_cast<uint32_t>(ceil_div(bundle.to_elements(), tile::face_side));
  // Bundles are dealt as if they were tile columns.
  const Deal deal =
      deal_tiles({x.rows, 1, static_cast<uint32_t>(ceil_div(uint64_t{x.columns}, bundle.from_elements()))},
                 context.placement.member_count());
  return write_shares(context, deal, [&](const Part& part) {
    RowCopier out{context, graph::accesses_of(node)};
    out.repeat(part.strips(1), [&](const Index& number) {
      const Index row = part.first_row() + number;
      out.look_up(row, false);
      out.repeat(part.tiles, [&](const Index& index) {
        const Index place = part.first_tile + index;
        out.copy(out.port(node.x), place * from_faces, bundle, out.port(node.y), row, place * to_faces);
      });
    });
    return out.finish();
  });
}

}  // namespace fttt::library
