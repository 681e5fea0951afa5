// Attention for rows that each have a sequence of their own, in two phases; kernels/attention/pieces.cpp
// deals both to the members.
//
// In the first, a member attends to one span for one row. The query heads that share a head of the cache are
// the rows of its products, so the cache is read once. A row with one span is then finished. After a barrier,
// the second merges each other row's partial results in the order of their positions.
#include "runtime/library/attention_steps.hpp"

namespace fttt::library {
namespace {

constexpr uint32_t max_group_heads = 8;
// In a sum of up to eight rows, the lower faces of the first tile are free.
constexpr uint32_t statistics_row = 2 * tile::face_side;

constexpr BufferName fresh_pages = loaded_buffer(0), loaded_rows = loaded_buffer(1),
                     mask_row = loaded_buffer(2);
constexpr BufferName scores = packed_buffer(0), queries = packed_buffer(1), weights = packed_buffer(2),
                     results = packed_buffer(3);

uint32_t partial_tiles(const CacheLayout& cache) { return partial_tiles_before(cache.head_tiles()); }

class RowAttentionWriter : AttentionSteps {
 public:
  RowAttentionWriter(const graph::AttentionNode& node, const NodeContext& context, const HeadGroups& groups,
                     const TensorShape& partials)
      : AttentionSteps{node, context, groups},
        strip_{partials.rows, partials.rows},
        partials_{temporary(partials)},
        head_faces_{cache_.head_tiles() * faces_per_tile},
        first_partial_{(piece(abi::variable::row) * (int64_t{cache_.heads} * groups.count) + group_) *
                       cache_.spans},
        blocks_{piece(abi::variable::settled_blocks) + piece(abi::variable::fresh_blocks)} {}

  StepList write() {
    for_each_piece(abi::Op::find_span, [&] {
      gather_queries();
      score();
      weigh_scores();
      sum_values();
    });
    barrier();
    for_each_piece(abi::Op::find_heads, [&] { merge(); });
    return finish(tile::face_side);  // The newest pages of many sequences are a lot to read.
  }

 private:
  template <class Body>
  void for_each_piece(abi::Op op, Body body) {
    search_by_banks(op, true);
    repeat({abi::variable::pieces, partials_.matrix.tile_columns() / partial_tiles(cache_)},
           [&](const Index&) {
             body();
             search_by_banks(op, false);
           });
  }

  void search_by_banks(abi::Op op, bool is_first) {
    const uint32_t members = context().placement.member_count();
    // With fewer members than banks, all take turns at all the spans.
    const uint32_t banks = members < context().placement.banks ? 1 : context().placement.banks;
    std::vector<uint32_t> bank(members), turn(members), takers(members), counts(banks);
    for (uint32_t member = 0; member < members; member++)
      turn[member] = counts[bank[member] = bank_of(member, members, banks)]++;
    for (uint32_t member = 0; member < members; member++) takers[member] = counts[bank[member]];

    abi::SearchStep& step = search(op, is_first);
    step.settled = context().settled.first_for(node_);
    step.banks = banks;
    step.rotation_spans = cache_.rotation_spans(banks);
    step.bank_variable = context().own.variable(bank);
    step.takers_variable = context().own.variable(takers);
    step.turn_variable = context().own.variable(turn);
  }

  // Calls body(block, is_fresh) for the span's blocks in use.
  template <class Body>
  void for_each_block(Body body) {
    repeat({abi::variable::settled_blocks, abi::span_blocks},
           [&](const Index& block) { body(block, false); });
    repeat({abi::variable::fresh_blocks, abi::span_blocks},
           [&](const Index& block) { body(piece(abi::variable::settled_blocks) + block, true); });
  }

  // `condition` is 0 or 1.
  template <class Body>
  void only_if(abi::variable::Piece condition, Body body) {
    repeat({condition, 1}, [&](const Index&) { body(); });
  }

  void as_heads(NamedStep& named) const {
    named.step.rows.rows = 1;
    named.step.rows.runs = groups_.heads;
  }

  Index first_face() const { return group_ * (int64_t{groups_.heads} * head_faces_); }
  uint32_t tile_bytes(tile::Format format) const { return strip_.bytes(faces_per_tile, format); }
  tile::Format y_format() const { return matrix_of(node_.y).format; }

  void gather_queries() {
    as_heads(
        load_rows(port(node_.q), piece(abi::variable::row), first_face(), head_faces_, strip_, loaded_rows));
    unpack(loaded_rows, head_faces_, strip_);
    pack_value(queries, head_faces_, strip_, tile::Format::bf16);
  }

  void multiply_block(const Index& block, bool is_fresh, bool are_keys, uint32_t first, uint32_t tiles) {
    const BufferName buffer = is_fresh ? fresh_pages : stream_buffer;
    load_pages(is_fresh ? abi::Op::load_pages : abi::Op::load_ahead,
               block * (int64_t{abi::block_pages} * cache_.page_tiles()) +
                   (are_keys ? first : cache_.head_tiles() + first),
               tiles, abi::block_pages, buffer);
    multiply_pages({are_keys ? queries : weights, buffer,
                    (are_keys ? first : block * abi::block_pages) * tile_bytes(tile::Format::bf16), 0,
                    strip_.rows, tiles, are_keys});
  }

  void score() {
    const uint32_t block_bytes = strip_.bytes(block_faces);
    for_each_block([&](const Index& block, bool is_fresh) {
      add(abi::Op::begin_zero);
      for_each_head_part(
          [&](uint32_t first, uint32_t tiles) { multiply_block(block, is_fresh, true, first, tiles); });
      if (!node_.mask) {
        pack_tiles(scores, block * block_bytes, abi::block_pages, strip_.rows, tile::Format::fp32);
        return;
      }
      commit(pack_tiles(weights, 0, abi::block_pages, strip_.rows, tile::Format::fp32), weights, block_bytes);
      unpack(weights, block_faces, strip_);
      load_rows(port(*node_.mask), piece(abi::variable::row),
                (piece(abi::variable::span) * abi::span_blocks + block) * block_faces, block_faces, {1, 1},
                mask_row);
      unpack_repeated(mask_row, block_faces, strip_, second_operand);
      apply_mask(block_faces, strip_);
      pack(scores, block_faces, strip_, tile::Format::fp32, block * block_bytes);
    });
    commit(add(abi::Op::commit), scores, abi::span_blocks * block_bytes);
  }

  void weigh_scores() {
    const Index faces = blocks_ * block_faces;
    unpack(scores, faces, strip_);
    for (uint32_t group = 0; group < strip_.groups(); group++) {
      set_lanes(reg::t2,
                piece(abi::variable::positions) - piece(abi::variable::whole_faces) * tile::face_side);
      run_softmax(softmax_of(group, strip_), group, faces);
    }
    commit(pack(weights, faces, strip_, tile::Format::bf16), weights,
           strip_.bytes(abi::span_blocks * block_faces, tile::Format::bf16));
  }

  void sum_values() {
    for_each_head_part([&](uint32_t first, uint32_t tiles) {
      add(abi::Op::begin_zero);
      for_each_block(
          [&](const Index& block, bool is_fresh) { multiply_block(block, is_fresh, false, first, tiles); });
      only_if(abi::variable::only_span, [&] { pack_output(first, tiles); });
      only_if(abi::variable::other_spans, [&] { pack_partial(first, tiles); });
    });
    only_if(abi::variable::only_span, [&] { store_output(); });
    only_if(abi::variable::other_spans, [&] {
      transfer(abi::Op::store, partials_, 0,
               (first_partial_ + piece(abi::variable::span)) * partial_tiles(cache_), partial_tiles(cache_))
          .source = results;
    });
  }

  void pack_output(uint32_t first, uint32_t tiles) {
    Routine factors, one_tile;
    for (uint32_t group = 0; group < strip_.groups(); group++) {
      invert_sum(factors.copy(reg::x, sum_of(group))).copy(largest_of(group), reg::x);
      for (uint32_t face = 0; face < faces_per_tile; face++)
        scale_group(one_tile, face * tile::face_side + group * sfpu::group_rows, largest_of(group));
    }
    run({factors, one_tile, {}, half_rows / abi::dst_tiles}, 0, tiles);
    NamedStep& packed =
        pack_tiles(results, int64_t{first} * tile_bytes(y_format()), tiles, strip_.rows, y_format());
    if (first + tiles == cache_.head_tiles()) commit(packed, results, strip_.bytes(head_faces_, y_format()));
  }

  void pack_partial(uint32_t first, uint32_t tiles) {
    Routine keep;
    for (uint32_t group = 0; group < strip_.groups(); group++) {
      const uint32_t at = statistics_row + group * sfpu::group_rows;
      keep.store_both(sum_of(group), at).store_both(largest_of(group), at + strip_.rows);
    }
    run(keep);
    const uint32_t bytes = tile_bytes(tile::Format::fp32);
    const int64_t start = partial_tiles_before(first);
    pack_part(results, faces_per_tile, strip_, tile::Format::fp32, (start + tiles) * bytes, statistics_row);
    NamedStep& last = pack_tiles(results, start * bytes, tiles, strip_.rows, tile::Format::fp32);
    if (first + tiles == cache_.head_tiles()) commit(last, results, partial_tiles(cache_) * bytes);
  }

  void store_output() {
    as_heads(
        store_rows(port(node_.y), piece(abi::variable::row), first_face(), head_faces_, strip_, results));
  }

  void merge() {
    for_each_head_part([&](uint32_t first, uint32_t tiles) {
      const uint32_t faces = tiles * faces_per_tile;
      const auto unpack_partial = [&](const Index& span, uint32_t first_row) {
        load(abi::Op::load, partials_, 0,
             (first_partial_ + span) * partial_tiles(cache_) + partial_tiles_before(first), tiles + 1,
             loaded_rows);
        unpack(loaded_rows, faces + faces_per_tile, strip_, first_row);
      };
      unpack_partial(0, 0);
      begin_loop_of_unpacks();
      repeat({abi::variable::span, cache_.spans - 1}, [&](const Index& span) {
        unpack_partial(span + 1, second_operand);
        add_span(faces, strip_);
      });
      divide(faces, strip_);
      NamedStep& packed = pack(results, faces, strip_, y_format(), int64_t{first} * tile_bytes(y_format()));
      if (first + tiles == cache_.head_tiles())
        commit(packed, results, strip_.bytes(head_faces_, y_format()));
    });
    store_output();
  }

  Strip strip_;
  Port partials_;
  uint32_t head_faces_;
  Index first_partial_, blocks_;
};

}  // namespace

pto::Verdict<NodeSteps> write_steps(const graph::AttentionNode& node, const NodeContext& context) {
  if (context.graph.matrix_of(node.q).format == tile::Format::bf16)
    return write_block_attention(node, context);
  const CacheLayout cache{context.graph.matrix_of(node.cache)};
  const HeadGroups groups{node, cache, max_group_heads};
  const uint64_t pieces = uint64_t{node.q.region.rows} * cache.heads * groups.count * cache.spans;
  if (pieces > UINT32_MAX / tile::side / partial_tiles(cache))
    return pto::decline("", "attention of {} rows over {} has too many partial results", node.q.region.rows,
                        describe(context.graph.matrix_of(node.cache)));
  const TensorShape partials{TensorShape::Kind::dense, tile::Format::fp32,
                             round_up(groups.heads, sfpu::group_rows),
                             static_cast<uint32_t>(pieces * partial_tiles(cache) * tile::side)};
  return NodeSteps{.lists = {RowAttentionWriter{node, context, groups, partials}.write()},
                   .list_of_member = std::vector<uint32_t>(context.placement.member_count()),
                   .temporary = partials};
}

}  // namespace fttt::library
