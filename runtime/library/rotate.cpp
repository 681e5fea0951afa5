// Rotates the pairs of each head by each row's angles.
#include "runtime/library/vector_steps.hpp"

namespace fttt::library {

pto::Verdict<NodeSteps> write_steps(const graph::RotateNode& node, const NodeContext& context) {
  using namespace reg;
  const TensorShape shape = context.graph.shape_of(node.x);
  const uint32_t head_tiles = node.angles.region.columns / tile::side, faces = head_tiles * faces_per_tile;
  const Strip strip = head_strip(shape.rows, head_tiles);
  const tile::Format format = context.graph.matrix_of(node.y).format;

  // Neighbours are a group's even and odd columns. Halves are the same columns of two faces.
  const bool halves = node.pairing == graph::Pairing::halves;
  const uint32_t head_rows = faces * strip.dst_rows, partner = halves ? head_rows / 2 : odd_columns;
  const uint32_t cosine = kept(0), sine = kept(1);
  Routine turn;
  turn.load(x, 0).load(t1, partner).load(cosine, second_operand).load(sine, second_operand + partner);
  turn.multiply(t2, x, cosine).multiply(t3, x, sine);
  turn.multiply_add(t2, t1, sine, t2, sfpu::negate_product).multiply_add(t3, t1, cosine, t3);
  turn.store(t2, 0).store(t3, partner);

  const uint32_t batch_heads = std::min(vector_batch_bytes / strip.bytes(faces), 8U);
  const Deal deal = deal_tiles({shape.rows, strip.rows, shape.tile_columns(), head_tiles, Cut::evenly},
                               context.placement.member_count());
  NodeSteps steps = write_shares(context, deal, [&](const Part& part) {
    VectorWriter out{context, graph::accesses_of(node)};
    out.repeat(part.strips(strip.rows), [&](const Index& number) {
      const Index row = part.first_row() + number * strip.rows;
      out.load_rows(out.port(node.angles), row, 0, faces, strip, loaded_buffer(1));
      out.cut(part.tiles / head_tiles, batch_heads, [&](const Index& first, uint32_t heads) {
        const Index face = part.first_tile * faces_per_tile + first * faces;
        out.load_rows(out.port(node.x), row, face, heads * faces, strip, loaded_buffer(0));
        out.repeat(heads, [&](const Index& head) {
          out.unpack(loaded_buffer(1), faces, strip, second_operand);
          out.unpack(loaded_buffer(0), faces, strip, 0, head * strip.bytes(faces));
          out.run(turn, 0, head_rows / sfpu::group_rows, halves ? odd_columns : sfpu::group_rows);
          out.pack(packed_buffer(0), faces, strip, format, head * strip.bytes(faces, format));
        });
        out.commit(out.add(abi::Op::commit), packed_buffer(0), strip.bytes(heads * faces, format));
        out.store_rows(out.port(node.y), row, face, heads * faces, strip, packed_buffer(0));
      });
    });
    return out.finish();
  });
  steps.dealt = {&node.x, &node.y};
  return steps;
}

}  // namespace fttt::library
