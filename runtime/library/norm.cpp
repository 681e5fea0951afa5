// The RMS norm. A lane adds the squares of its two columns in a face, and adds that to its sum, from the
// first face to the last. Then a row's lanes are folded. A member that scales part of a wide row sums the
// whole row for itself, so the bits do not depend on the deal.
#include "runtime/library/vector_steps.hpp"

namespace fttt::library {
namespace {

// A strip of a matrix of many rows is loaded once, and held here while it is summed and scaled.
// Its ring has one slot, so its number is one that no program's tiles reach.
constexpr BufferName held_strip = loaded_buffer(abi::max_buffers);
constexpr uint32_t max_held_bytes = 256 * 1024;

class NormWriter : VectorWriter {
 public:
  NormWriter(const graph::NormNode& node, const NodeContext& context, const Strip& strip)
      : VectorWriter{context, graph::accesses_of(node)},
        node_{node},
        strip_{strip},
        width_tiles_{ceil_div(node.width, tile::side)},
        is_held_{node.x.region.rows > tile::face_side && width_tiles_ > chunk_tiles(strip) &&
                 strip.bytes(width_tiles_ * faces_per_tile) <= max_held_bytes} {}

  static uint32_t chunk_tiles(const Strip& strip) { return second_operand / strip.dst_rows / faces_per_tile; }

  StepList write(const Part& part) {
    repeat(part.strips(strip_.rows), [&](const Index& number) {
      row_ = part.first_row() + number * strip_.rows;
      if (node_.width == node_.x.region.columns) return normalise(0, part.first_tile, part.tiles);
      repeat(part.tiles / width_tiles_,
             [&](const Index& head) { normalise(part.first_tile + head * width_tiles_, 0, width_tiles_); });
    });
    return finish();
  }

 private:
  // Of the run of columns that starts at tile `start`, writes `tiles` from its tile `first` on.
  void normalise(const Index& start, const Index& first, uint32_t tiles) {
    start_ = start;
    const uint32_t chunk = chunk_tiles(strip_);
    if (width_tiles_ <= chunk) {
      unpack_x(0, width_tiles_);
      unpack_gain(0, width_tiles_);
      add_squares(width_tiles_, true, true);
      scale(width_tiles_, 0);
      return store_y(0, width_tiles_);
    }
    if (is_held_)
      load_long_rows(port(node_.x), row_, start * faces_per_tile, width_tiles_ * faces_per_tile, strip_,
                     held_strip);
    sum_chunks(2 * chunk);
    const uint32_t batch =
        is_held_ ? vector_batch_bytes / strip_.bytes(faces_per_tile) / chunk * chunk : chunk;
    cut(tiles, batch, [&](const Index& batch_first, uint32_t batch_tiles) {
      cut(batch_tiles, chunk, [&](const Index& offset, uint32_t count) {
        unpack_x(first + batch_first + offset, count);
        unpack_gain(first + batch_first + offset, count);
        scale(count, offset);
      });
      store_y(first + batch_first, batch_tiles);
    });
    if (is_held_) release(held_strip);
  }

  void sum_chunks(uint32_t size) {
    const uint32_t last = (width_tiles_ - 1) / size;
    const auto sum_chunk = [&](const Index& chunk, uint32_t count, bool is_first, bool is_last) {
      unpack_x(chunk * size, count);
      add_squares(count, is_first, is_last);
      discard();
    };
    if (last != 0) {
      sum_chunk(0, size, true, false);
      repeat(last - 1, [&](const Index& chunk) { sum_chunk(chunk + 1, size, false, false); });
    }
    sum_chunk(last, width_tiles_ - last * size, last == 0, true);
  }

  // Tiles count from the start of the run.
  void unpack_x(const Index& tile, uint32_t tiles) {
    const uint32_t faces = tiles * faces_per_tile;
    if (is_held_) return unpack(held_strip, faces, strip_, 0, tile * strip_.bytes(faces_per_tile));
    load_rows(port(node_.x), row_, (start_ + tile) * faces_per_tile, faces, strip_, loaded_buffer(0));
    unpack(loaded_buffer(0), faces, strip_);
  }

  void store_y(const Index& tile, uint32_t tiles) {
    const uint32_t faces = tiles * faces_per_tile;
    commit(add(abi::Op::commit), packed_buffer(0), strip_.bytes(faces, matrix_of(node_.y).format));
    store_rows(port(node_.y), row_, (start_ + tile) * faces_per_tile, faces, strip_, packed_buffer(0));
  }

  void unpack_gain(const Index& tile, uint32_t tiles) {
    if (!node_.gain) return;
    const uint32_t faces = tiles * faces_per_tile;
    unpack_repeated(load_one_row(*node_.gain, tile * faces_per_tile, faces, loaded_buffer(1)), faces, strip_,
                    second_operand, 1);
  }

  // A single row lies in Dst without gaps if it can, with four faces to a register.
  bool is_gapless() const { return strip_.dst_rows == 1; }
  uint32_t groups() const { return ceil_div(strip_.dst_rows, sfpu::group_rows); }
  void run_over(VectorLoop loop, uint32_t tiles) {
    loop.stride = groups() * sfpu::group_rows;
    run(loop, 0, tiles * faces_per_tile * strip_.dst_rows / loop.stride);
  }

  // After the last, each group's register holds its rows' factors.
  void add_squares(uint32_t tiles, bool is_first, bool is_last) {
    using namespace reg;
    Routine clear, face, factor;
    for (uint32_t group = 0; group < groups(); group++) {
      const uint32_t sum = kept(group), at = group * sfpu::group_rows;
      clear.set_bits(sum, 0);
      face.load(x, at).multiply(x, x, x).load(t1, at + odd_columns).multiply_add(x, t1, t1, x);
      if (is_gapless()) {
        // This brings each face to the first row of a register, and leaves the first row of the sum where it
        // is.
        face.word(sfpu::nop).word(sfpu::transpose);
        for (const uint32_t from : {x, t1, t2, t3}) face.add(sum, sum, from);
        factor.copy(kept(1), sum).copy(kept(2), sum).copy(kept(3), sum).word(sfpu::transpose);
      } else {
        face.add(sum, sum, x);
      }
      factor.fold_lanes(Fold::sum, sum).set(t1, 1.F / static_cast<float>(node_.count)).set(t2, node_.epsilon);
      factor.multiply_add(x, sum, t1, t2).reciprocal_root().copy(sum, x);
    }
    if (is_last && node_.width % tile::side != 0)
      fill_tail(int64_t{tiles - 1} * faces_per_tile * strip_.dst_rows, faces_per_tile, strip_,
                node_.width % tile::side, 0);
    run_over({is_first ? clear : Routine{}, face, is_last ? factor : Routine{}}, tiles);
  }

  // The first group of each face of the gain serves all of x's groups.
  void scale(uint32_t tiles, const Index& place_in_batch) {
    using namespace reg;
    Routine face;
    if (node_.gain) face.load(t2, second_operand).load(t3, second_operand + odd_columns);
    for (uint32_t group = 0; group < groups(); group++) {
      const uint32_t at = group * sfpu::group_rows;
      face.load(x, at).load(t1, at + odd_columns).multiply(x, x, kept(group)).multiply(t1, t1, kept(group));
      if (node_.gain) face.multiply(x, x, t2).multiply(t1, t1, t3);
      face.store(x, at).store(t1, at + odd_columns);
    }
    run_over({.body = face}, tiles);
    const tile::Format format = matrix_of(node_.y).format;
    pack(packed_buffer(0), int64_t{tiles} * faces_per_tile, strip_, format,
         place_in_batch * strip_.bytes(faces_per_tile, format));
  }

  const graph::NormNode& node_;
  Strip strip_;
  uint32_t width_tiles_;
  bool is_held_;
  Index row_, start_;
};

// The sum over a whole row is what takes time, so as many members as possible get rows of their own. With
// many rows, what takes time is small pieces, and giving a row to several members.
Strip strip_for(const graph::NormNode& node, uint32_t rows, uint32_t members) {
  uint32_t most = node.width != node.x.region.columns ? reducing_strip_rows : sfpu::group_rows;
  while (most < tile::face_side && ceil_div(rows, most) > members &&
         Strip::of(rows, 2 * most).bytes(ceil_div(node.width, tile::face_side)) <= max_held_bytes)
    most *= 2;
  Strip strip = Strip::of(node.x.region.rows, most);
  if (strip.rows == 1 && node.width % (sfpu::group_rows * tile::face_side) == 0) strip.dst_rows = 1;
  return strip;
}

}  // namespace

pto::Verdict<NodeSteps> write_steps(const graph::NormNode& node, const NodeContext& context) {
  const uint32_t rows = node.x.region.rows, members = context.placement.member_count();
  const bool by_heads = node.width != node.x.region.columns;
  const Strip strip = strip_for(node, rows, members);
  DealRequest request{rows, strip.rows, context.graph.shape_of(node.x).tile_columns(),
                      by_heads ? node.width / tile::side : NormWriter::chunk_tiles(strip),
                      by_heads ? Cut::evenly : Cut::rows_first};
  // DRAM limits so many rows, so it is best kept busy by fewer members that all take as many turns.
  const uint32_t strips = ceil_div(rows, strip.rows);
  if (!by_heads) request.max_row_parts = ceil_div(strips, ceil_div(strips, members));
  NodeSteps steps = write_shares(context, deal_tiles(request, members), [&](const Part& part) {
    return NormWriter{node, context, strip}.write(part);
  });
  steps.dealt = {&node.y};
  if (by_heads) steps.dealt.push_back(&node.x);
  return steps;
}

}  // namespace fttt::library
