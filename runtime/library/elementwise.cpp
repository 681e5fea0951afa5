// Combines two matrices element by element. With up to 32 rows, a member takes the same columns as in a
// matmul of that width, so it needs no barrier after one.
#include "runtime/library/vector_steps.hpp"

namespace fttt::library {
namespace {

// The result replaces a.
void combine(VectorWriter& out, graph::Combine kind, uint32_t vectors) {
  using namespace reg;
  Routine both;
  both.load(x, 0).load(t1, second_operand);
  switch (kind) {
    case graph::Combine::copy:
      break;
    case graph::Combine::add:
      return out.run(both.add(x, x, t1).store(x, 0), 0, vectors, odd_columns);
    case graph::Combine::multiply:
      return out.run(both.multiply(x, x, t1).store(x, 0), 0, vectors, odd_columns);
    case graph::Combine::swiglu:
      return out.run(swiglu_loop(second_operand, vectors), 0, vectors - 1);
  }
}

}  // namespace

pto::Verdict<NodeSteps> write_steps(const graph::ElementwiseNode& node, const NodeContext& context) {
  const uint32_t rows = node.a.region.rows;
  const bool has_one_b = node.b && node.b->region.rows == 1;
  // Unless b's row is repeated, it does not matter which lane holds what, so faces need no padding.
  Strip strip = Strip::of(rows, tile::face_side);
  if (!has_one_b || rows == 1) strip.dst_rows = strip.rows;
  const uint32_t chunk_tiles = (node.b ? second_operand : half_rows) / strip.dst_rows / faces_per_tile;
  const uint32_t batch_tiles = vector_batch_bytes / strip.bytes(chunk_tiles * faces_per_tile) * chunk_tiles;
  const tile::Format format = context.graph.matrix_of(node.y).format;

  const Deal deal = deal_tiles({rows, strip.rows, context.graph.shape_of(node.a).tile_columns(), 1,
                                rows > tile::side ? Cut::evenly : Cut::columns_first},
                               context.placement.member_count());
  NodeSteps steps = write_shares(context, deal, [&](const Part& part) {
    VectorWriter out{context, graph::accesses_of(node)};
    if (node.combine == graph::Combine::swiglu) out.run(swiglu_constants());
    out.repeat(part.strips(strip.rows), [&](const Index& number) {
      const Index row = part.first_row() + number * strip.rows;
      out.cut(part.tiles, batch_tiles, [&](const Index& batch, uint32_t count) {
        const Index face = (part.first_tile + batch) * faces_per_tile;
        const uint32_t batch_faces = count * faces_per_tile;
        out.load_rows(out.port(node.a), row, face, batch_faces, strip, loaded_buffer(0));
        if (node.b && !has_one_b)
          out.load_rows(out.port(*node.b), row, face, batch_faces, strip, loaded_buffer(1));
        out.cut(count, chunk_tiles, [&](const Index& first, uint32_t tiles) {
          const uint32_t faces = tiles * faces_per_tile;
          const Index bytes = first * strip.bytes(faces_per_tile);
          out.unpack(loaded_buffer(0), faces, strip, 0, bytes);
          if (has_one_b) {
            out.unpack_repeated(
                out.load_one_row(*node.b, face + first * faces_per_tile, faces, loaded_buffer(1)), faces,
                strip, second_operand);
          } else if (node.b) {
            out.unpack(loaded_buffer(1), faces, strip, second_operand, bytes);
          }
          combine(out, node.combine, round_up(faces * strip.dst_rows, sfpu::group_rows) / odd_columns);
          out.pack(packed_buffer(0), faces, strip, format, first * strip.bytes(faces_per_tile, format));
        });
        out.commit(out.add(abi::Op::commit), packed_buffer(0), strip.bytes(batch_faces, format));
        out.store_rows(out.port(node.y), row, face, batch_faces, strip, packed_buffer(0));
      });
    });
    return out.finish();
  });
  steps.dealt = {&node.a, &node.y};
  if (node.b && node.b->region.rows == rows) steps.dealt.push_back(&*node.b);
  return steps;
}

}  // namespace fttt::library
