// Each member finds, for every lane, the largest of its columns and the first place where that is. After a
// barrier, one member for each strip goes through those from left to right, and folds the lanes.
#include "runtime/library/vector_steps.hpp"

namespace fttt::library {
namespace {

constexpr uint32_t best_of(uint32_t group) { return reg::kept(2 * group); }
constexpr uint32_t place_of(uint32_t group) { return reg::kept(2 * group + 1); }

class ArgMaxWriter : VectorWriter {
 public:
  // The temporary has a tile for each strip and part of its columns: a face of values, and a face of their
  // places.
  ArgMaxWriter(const graph::ArgMaxNode& node, const NodeContext& context, const Strip& strip,
               const TensorShape& found, uint32_t parts)
      : VectorWriter{context, graph::accesses_of(node)},
        node_{node},
        strip_{strip},
        found_{temporary(found)},
        parts_{parts} {}

  StepList write(const Part& part) {
    repeat(part.strips(strip_.rows), [&](const Index& number) { search(part, number); });
    barrier();
    const Deal deal = deal_tiles({node_.x.region.rows, strip_.rows, 1}, context().placement.member_count());
    const auto [first, count] = strips_of(deal);
    repeat({context().own.variable(count), std::ranges::max(count)},
           [&, first = first](const Index& number) { decide(first + number); });
    return finish(tile::face_side);
  }

 private:
  static constexpr uint32_t column = reg::t3;

  std::pair<Index, std::vector<uint32_t>> strips_of(const Deal& deal) const {
    std::vector<uint32_t> firsts, counts;
    for (const Share& share : deal) {
      firsts.push_back(share.first_row / strip_.rows);
      counts.push_back(ceil_div(share.rows, strip_.rows));
    }
    return {context().own.index(firsts), counts};
  }

  Routine forget() const {
    constexpr uint32_t lowest = 0xFFFF'FFFF;  // In the order of comparisons, it is below minus infinity.
    Routine routine;
    for (uint32_t group = 0; group < strip_.groups(); group++) routine.set_bits(best_of(group), lowest);
    return routine;
  }

  void search(const Part& part, const Index& number) {
    const Index strip = strips_of(part.deal).first + number;
    const uint32_t size = half_rows / strip_.dst_rows / faces_per_tile, last = (part.tiles - 1) / size;
    if (last != 0) {
      search_chunk(part, strip, 0, size, true, false);
      repeat(last - 1,
             [&](const Index& chunk) { search_chunk(part, strip, (chunk + 1) * size, size, false, false); });
    }
    search_chunk(part, strip, int64_t{last} * size, part.tiles - last * size, last == 0, true);
    transfer(abi::Op::store, found_, 0, strip * parts_ + part.column_part(), 1).source = packed_buffer(1);
  }

  void search_chunk(const Part& part, const Index& strip, const Index& first, uint32_t tiles, bool is_first,
                    bool is_last) {
    using namespace reg;
    const Index tile = part.first_tile + first;
    const uint32_t faces = tiles * faces_per_tile, columns = node_.x.region.columns;
    load_rows(port(node_.x), strip * strip_.rows, tile * faces_per_tile, faces, strip_, loaded_buffer(0));
    unpack(loaded_buffer(0), faces, strip_);
    if (is_first) {
      run(forget().even_columns(column));
      set_lanes(x, tile * tile::side);
      run(Routine{}.add_integers(column, x));
    }
    if (is_last && columns % tile::side != 0) {
      fill_tail(int64_t{faces - faces_per_tile} * strip_.dst_rows, faces_per_tile, strip_,
                Index{columns} - (tile + (tiles - 1)) * tile::side, minus_infinity);
    }
    Routine face, keep;
    for (const uint32_t odd : {0U, odd_columns}) {
      for (uint32_t group = 0; group < strip_.groups(); group++) {
        // Adding zero makes both zeros equal, and every NaN positive.
        const uint32_t at = group * sfpu::group_rows + odd;
        face.load(x, at)
            .add(x, x, zero)
            .if_greater(x, best_of(group))
            .copy(best_of(group), x)
            .copy(place_of(group), column)
            .all_lanes();
        keep.store(best_of(group), at).store_bits(place_of(group), strip_.dst_rows + at);
      }
      face.add_integer(column, column, odd == 0 ? 1 : tile::face_side - 1);
    }
    run(face, 0, faces, strip_.dst_rows);
    if (!is_last) return discard();
    run(keep);
    pack_value(packed_buffer(1), faces_per_tile, padded(), tile::Format::fp32);
  }

  void decide(const Index& strip) {
    using namespace reg;
    load(abi::Op::load, found_, 0, strip * parts_, parts_, loaded_buffer(0));
    unpack(loaded_buffer(0), int64_t{parts_} * faces_per_tile, padded());
    Routine part, fold;
    for (uint32_t group = 0; group < strip_.groups(); group++) {
      const uint32_t at = group * sfpu::group_rows, best = best_of(group), place = place_of(group);
      part.load(x, at)
          .load_bits(t1, strip_.dst_rows + at)
          .if_greater(x, best)
          .copy(best, x)
          .copy(place, t1)
          .all_lanes();
      fold.copy(t2, best)
          .fold_lanes(Fold::maximum, t2)
          .set_bits(x, INT32_MAX)
          .if_at_most(t2, best)
          .copy(x, place)
          .all_lanes();
      fold.fold_lanes(Fold::minimum, x).integer_to_float(x, x).store(x, at);
    }
    run(forget());
    run(part, 0, parts_, faces_per_tile * strip_.dst_rows);
    run(fold);
    fill_tail(0, faces_per_tile, strip_, 1, 0);
    pack_value(packed_buffer(0), faces_per_tile, strip_, tile::Format::fp32);
    store_rows(port(node_.y), strip * strip_.rows, 0, faces_per_tile, strip_, packed_buffer(0));
  }

  Strip padded() const { return {strip_.dst_rows, strip_.dst_rows}; }

  const graph::ArgMaxNode& node_;
  Strip strip_;
  Port found_;
  uint32_t parts_;
};

}  // namespace

pto::Verdict<NodeSteps> write_steps(const graph::ArgMaxNode& node, const NodeContext& context) {
  const TensorShape x = context.graph.shape_of(node.x);
  const Strip strip = Strip::of(x.rows, reducing_strip_rows);
  const Deal deal = deal_tiles(
      {x.rows, strip.rows, x.tile_columns(), 1, Cut::rows_first, half_rows / strip.dst_rows / faces_per_tile},
      context.placement.member_count());
  const uint32_t parts = std::ranges::max(deal, {}, &Share::column_part).column_part + 1;
  const uint64_t columns = uint64_t{ceil_div(x.rows, strip.rows)} * parts * tile::side;
  if (columns > UINT32_MAX) return pto::decline("", "an arg-max cannot take {} rows", x.rows);
  const TensorShape found{TensorShape::Kind::dense, tile::Format::fp32, strip.dst_rows,
                          static_cast<uint32_t>(columns)};
  NodeSteps steps = write_shares(context, deal, [&](const Part& part) {
    return ArgMaxWriter{node, context, strip, found, parts}.write(part);
  });
  steps.temporary = found;
  return steps;
}

}  // namespace fttt::library
