// Attention in two phases; kernels/attention/pieces.cpp deals both to the members.
//
// In the first, a member attends to one span for one row. The query heads that share a head of the cache are
// the rows of its products, so the cache is read once. That gives a partial result: an output, the sum of its
// weights, and the largest score. After a barrier, the second merges each row's partial results in the order
// of their positions.
#include <bit>
#include <limits>

#include "runtime/library/cache_record.hpp"
#include "runtime/library/vector_steps.hpp"

namespace fttt::library {
namespace {

constexpr uint32_t max_group_heads = 8;
constexpr uint32_t block_faces = abi::block_positions / tile::face_side;
// In a sum of up to eight rows, the lower faces of the first tile are free.
constexpr uint32_t statistics_row = 2 * tile::face_side;

constexpr BufferName fresh_pages = loaded_buffer(0), loaded_rows = loaded_buffer(1),
                     mask_row = loaded_buffer(2);
constexpr BufferName scores = packed_buffer(0), queries = packed_buffer(1), weights = packed_buffer(2),
                     results = packed_buffer(3);

Index piece(abi::variable::Piece variable) { return Index::variable(variable); }

struct AttentionShape {
  AttentionShape(const graph::AttentionNode& node, const graph::Graph& graph)
      : cache{graph.matrix_of(node.cache)} {
    const uint32_t sharing = node.q.region.columns / cache.head_size / cache.heads;
    for (group_heads = std::min(sharing, max_group_heads); sharing % group_heads != 0;) group_heads--;
    groups = sharing / group_heads;
    const uint32_t rows = round_up(group_heads, sfpu::group_rows);
    strip = {rows, rows};
  }

  // A partial result has, for each half of Dst that its output takes, those tiles and a tile of its sum and
  // largest score.
  uint32_t partial_tiles() const { return cache.head_tiles() + ceil_div(cache.head_tiles(), abi::dst_tiles); }
  uint64_t pieces(uint32_t rows) const { return uint64_t{rows} * cache.heads * groups * cache.spans; }

  CacheLayout cache;
  uint32_t group_heads,
      groups;  // Query heads that are attended together, and such groups for each head of the cache.
  Strip strip{};
};

class AttentionWriter : VectorWriter {
 public:
  AttentionWriter(const graph::AttentionNode& node, const NodeContext& context, const AttentionShape& shape,
                  const TensorShape& partials)
      : VectorWriter{context, graph::accesses_of(node)},
        node_{node},
        shape_{shape},
        strip_{shape.strip},
        partials_{temporary(partials)},
        head_faces_{shape.cache.head_tiles() * faces_per_tile},
        group_{piece(abi::variable::head) * shape.groups + piece(abi::variable::head_group)},
        first_partial_{(piece(abi::variable::row) * (int64_t{shape.cache.heads} * shape.groups) + group_) *
                       shape.cache.spans},
        blocks_{piece(abi::variable::settled_blocks) + piece(abi::variable::fresh_blocks)} {}

  StepList write() {
    for_each_piece(abi::Op::find_span, [&] {
      gather_queries();
      score();
      weigh();
      sum_values();
    });
    barrier();
    for_each_piece(abi::Op::find_heads, [&] { merge(); });
    return finish();
  }

 private:
  static constexpr uint32_t largest_of(uint32_t group) { return reg::kept(2 * group); }
  static constexpr uint32_t sum_of(uint32_t group) { return reg::kept(2 * group + 1); }

  template <class Body>
  void for_each_piece(abi::Op op, Body body) {
    search(op, true);
    repeat({abi::variable::pieces, static_cast<uint32_t>(shape_.pieces(node_.q.region.rows))},
           [&](const Index&) {
             body();
             search(op, false);
           });
  }

  void search(abi::Op op, bool is_first) {
    const uint32_t members = context().placement.member_count();
    // With fewer members than banks, all take turns at all the spans.
    const uint32_t banks = members < context().placement.banks ? 1 : context().placement.banks;
    std::vector<uint32_t> bank(members), turn(members), takers(members), counts(banks);
    for (uint32_t member = 0; member < members; member++)
      turn[member] = counts[bank[member] = bank_of(member, members, banks)]++;
    for (uint32_t member = 0; member < members; member++) takers[member] = counts[bank[member]];

    abi::SearchStep& step = add(op).step.search;
    step.cache = record_of(shape_.cache, node_.sequences);
    step.settled = context().settled.first_for(node_);
    step.rows = node_.q.region.rows;
    step.head_groups = shape_.groups;
    step.members = members;
    step.banks = banks;
    step.rotation_spans = shape_.cache.rotation_spans(banks);
    step.bank_variable = context().own.variable(bank);
    step.takers_variable = context().own.variable(takers);
    step.turn_variable = context().own.variable(turn);
    step.is_first = is_first ? 1 : 0;
  }

  // Calls body(first tile, tiles) for each part of a head that a half of Dst can sum.
  template <class Body>
  void for_each_head_part(Body body) const {
    const uint32_t head_tiles = shape_.cache.head_tiles();
    for (uint32_t first = 0; first < head_tiles; first += abi::dst_tiles)
      body(first, std::min(abi::dst_tiles, head_tiles - first));
  }

  // Calls body(block, is_fresh) for the span's blocks in use.
  template <class Body>
  void for_each_block(Body body) {
    repeat({abi::variable::settled_blocks, abi::span_blocks},
           [&](const Index& block) { body(block, false); });
    repeat({abi::variable::fresh_blocks, abi::span_blocks},
           [&](const Index& block) { body(piece(abi::variable::settled_blocks) + block, true); });
  }

  void as_heads(NamedStep& named) const {
    named.step.rows.rows = 1;
    named.step.rows.runs = shape_.group_heads;
  }

  Index first_face() const { return group_ * (int64_t{shape_.group_heads} * head_faces_); }
  uint32_t tile_bytes(tile::Format format) const { return strip_.bytes(faces_per_tile, format); }

  void gather_queries() {
    as_heads(
        load_rows(port(node_.q), piece(abi::variable::row), first_face(), head_faces_, strip_, loaded_rows));
    unpack(loaded_rows, head_faces_, strip_);
    pack_value(queries, head_faces_, strip_, tile::Format::bf16);
  }

  // Multiplies by `tiles` tiles of each of a block's pages. Pages that are not in use are not read, and what
  // lies in their place does no harm: its scores are replaced, and its values multiplied by zero.
  void multiply_pages(const Index& block, bool is_fresh, bool are_keys, uint32_t first, uint32_t tiles) {
    const CacheLayout& cache = shape_.cache;
    const BufferName buffer = is_fresh ? fresh_pages : stream_buffer;
    const Index tile = piece(abi::variable::cache_tile) +
                       block * (int64_t{abi::block_pages} * cache.page_tiles()) +
                       (are_keys ? first : cache.head_tiles() + first);
    NamedStep& load =
        transfer(is_fresh ? abi::Op::load_pages : abi::Op::load_ahead, port(node_.cache), 0, tile, tiles);
    load.step.transfer.runs = abi::block_pages;
    load.step.transfer.tensor_run_stride = cache.page_tiles();
    const uint32_t page_tile_bytes = tile::bytes(tile::Format::bf16);
    commit(load, buffer, abi::block_pages * tiles * page_tile_bytes);

    NamedStep& product = add(abi::Op::multiply);
    product.source = are_keys ? queries : weights;
    product.second_source = buffer;
    abi::MultiplyStep& step = product.step.multiply;
    step.a_bytes = offset((are_keys ? first : block * abi::block_pages) * tile_bytes(tile::Format::bf16));
    step.b_stride_bytes = (are_keys ? tiles : 1) * page_tile_bytes;
    step.k_tiles = are_keys ? tiles : abi::block_pages;
    step.columns = are_keys ? abi::block_pages : tiles;
    step.b_format = hardware_code(tile::Format::bf16);
    step.b_transposed = are_keys ? 1 : 0;
    step.b_by_rows = are_keys ? 0 : 1;
    step.rows = multiplied_rows(strip_.rows);
    step.a_stored_rows = strip_.rows;
    step.phases = phases_of(graph::Fidelity::standard, tile::Format::bf16);
  }

  void score() {
    const uint32_t block_bytes = strip_.bytes(block_faces);
    for_each_block([&](const Index& block, bool is_fresh) {
      add(abi::Op::begin_zero);
      for_each_head_part(
          [&](uint32_t first, uint32_t tiles) { multiply_pages(block, is_fresh, true, first, tiles); });
      if (!node_.mask) {
        pack_tiles(scores, block * block_bytes, abi::block_pages, strip_.rows, tile::Format::fp32);
        return;
      }
      commit(pack_tiles(weights, 0, abi::block_pages, strip_.rows, tile::Format::fp32), weights, block_bytes);
      apply_mask(block);
      pack(scores, block_faces, strip_, tile::Format::fp32, block * block_bytes);
    });
    commit(add(abi::Op::commit), scores, abi::span_blocks * block_bytes);
  }

  // It scales the scores too.
  void apply_mask(const Index& block) {
    using namespace reg;
    unpack(weights, block_faces, strip_);
    load_rows(port(*node_.mask), piece(abi::variable::row),
              (piece(abi::variable::span) * abi::span_blocks + block) * block_faces, block_faces, {1, 1},
              mask_row);
    unpack_repeated(mask_row, block_faces, strip_, second_operand);
    run(Routine{}.set(t2, node_.scale).set_bits(t3, minus_infinity));
    run(Routine{}
            .load(x, 0)
            .load(t1, second_operand)
            .multiply_add(x, x, t2, t1)
            .if_at_most(t1, t3)
            .copy(x, t3)
            .all_lanes()
            .store(x, 0),
        0, block_faces * strip_.rows / odd_columns, odd_columns);
  }

  // The softmax, but for its division. It leaves each group's largest score and sum in registers.
  void weigh() {
    using namespace reg;
    const Index faces = blocks_ * block_faces, earlier = blocks_ - 1;
    unpack(scores, faces, strip_);
    fill_tail(earlier * (int64_t{block_faces} * strip_.rows), block_faces, strip_,
              piece(abi::variable::positions) - earlier * abi::block_positions, minus_infinity);
    // The largest is finite even if every score is masked, so that no difference is a NaN.
    Routine begin, compare, fold_largest, fold_sums;
    for (uint32_t group = 0; group < strip_.groups(); group++) {
      const uint32_t at = group * sfpu::group_rows;
      begin.set(largest_of(group), std::numeric_limits<float>::lowest()).set_bits(sum_of(group), 0);
      compare.load(x, at).load(t1, at + odd_columns).sort(x, largest_of(group)).sort(t1, largest_of(group));
      fold_largest.fold_lanes(Fold::maximum, largest_of(group));
      fold_sums.fold_lanes(Fold::sum, sum_of(group));
    }
    run(begin);
    run(compare, 0, faces, strip_.rows);
    run(fold_largest);
    for (uint32_t group = 0; group < strip_.groups(); group++) {
      Routine vector;
      vector.load(x, 0)
          .subtract(x, x, largest_of(group))
          .set(t1, score_scale())
          .multiply(x, x, t1)
          .exponential();
      vector.add(sum_of(group), sum_of(group), x).store(x, 0);
      for (const uint32_t odd : {0U, odd_columns})
        run(vector, group * sfpu::group_rows + odd, faces, strip_.rows);
    }
    run(fold_sums);
    commit(pack(weights, faces, strip_, tile::Format::bf16), weights,
           strip_.bytes(abi::span_blocks * block_faces, tile::Format::bf16));
  }

  float score_scale() const { return node_.mask ? 1 : node_.scale; }

  void sum_values() {
    Routine keep;
    for (uint32_t group = 0; group < strip_.groups(); group++) {
      const uint32_t at = statistics_row + group * sfpu::group_rows;
      keep.store_both(sum_of(group), at).store_both(largest_of(group), at + strip_.rows);
    }
    const uint32_t bytes = tile_bytes(tile::Format::fp32);
    for_each_head_part([&](uint32_t first, uint32_t tiles) {
      const int64_t start = first + first / abi::dst_tiles;
      add(abi::Op::begin_zero);
      for_each_block(
          [&](const Index& block, bool is_fresh) { multiply_pages(block, is_fresh, false, first, tiles); });
      run(keep);
      pack(results, faces_per_tile, strip_, tile::Format::fp32, (start + tiles) * bytes, statistics_row)
          .step.faces.flags = 0;
      NamedStep& last = pack_tiles(results, start * bytes, tiles, strip_.rows, tile::Format::fp32);
      if (first + tiles == shape_.cache.head_tiles()) commit(last, results, shape_.partial_tiles() * bytes);
    });
    transfer(abi::Op::store, partials_, 0,
             (first_partial_ + piece(abi::variable::span)) * shape_.partial_tiles(), shape_.partial_tiles())
        .source = results;
  }

  // Brings the result so far and the next span's to the larger of their two largest scores, and adds them.
  void add_span(uint32_t faces) {
    using namespace reg;
    Routine factors, face;
    for (uint32_t group = 0; group < strip_.groups(); group++) {
      const uint32_t old = largest_of(group), next = sum_of(group);
      const uint32_t at = group * sfpu::group_rows, largest = (faces + 1) * strip_.rows + at;
      factors.load(old, largest)
          .load(next, second_operand + largest)
          .copy(x, old)
          .copy(t2, next)
          .sort(x, t2)
          .store(t2, largest);
      factors.subtract(x, x, t2).set(t1, score_scale()).multiply(x, x, t1).exponential();
      factors.copy(t1, old)
          .copy(t2, next)
          .copy(old, one)
          .copy(next, x)
          .if_at_most(t1, t2)
          .copy(old, x)
          .copy(next, one)
          .all_lanes();
      face.load(x, at).load(t1, at + odd_columns).multiply(x, x, old).multiply(t1, t1, old);
      face.load(t2, second_operand + at).load(t3, second_operand + at + odd_columns);
      face.multiply_add(x, t2, next, x)
          .multiply_add(t1, t3, next, t1)
          .store(x, at)
          .store(t1, at + odd_columns);
    }
    run(factors);
    run(face, 0, faces + 1, strip_.rows);
  }

  void divide(uint32_t faces) {
    using namespace reg;
    Routine factors, face;
    for (uint32_t group = 0; group < strip_.groups(); group++) {
      const uint32_t at = group * sfpu::group_rows, factor = sum_of(group);
      // The sum is at least 1, unless every score was masked; then the output is zero.
      factors.load(x, faces * strip_.rows + at).sort(one, x).reciprocal().copy(factor, x);
      face.load(x, at)
          .load(t1, at + odd_columns)
          .multiply(x, x, factor)
          .multiply(t1, t1, factor)
          .store(x, at)
          .store(t1, at + odd_columns);
    }
    run(factors);
    run(face, 0, faces, strip_.rows);
  }

  void merge() {
    const tile::Format format = matrix_of(node_.y).format;
    for_each_head_part([&](uint32_t first, uint32_t tiles) {
      const uint32_t faces = tiles * faces_per_tile;
      const auto unpack_partial = [&](const Index& span, uint32_t first_row) {
        load(abi::Op::load, partials_, 0,
             (first_partial_ + span) * shape_.partial_tiles() + (first + first / abi::dst_tiles), tiles + 1,
             loaded_rows);
        unpack(loaded_rows, faces + faces_per_tile, strip_, first_row);
      };
      unpack_partial(0, 0);
      begin_loop_of_unpacks();
      repeat({abi::variable::span, shape_.cache.spans - 1}, [&](const Index& span) {
        unpack_partial(span + 1, second_operand);
        add_span(faces);
      });
      divide(faces);
      NamedStep& packed = pack(results, faces, strip_, format, int64_t{first} * tile_bytes(format));
      if (first + tiles == shape_.cache.head_tiles())
        commit(packed, results, strip_.bytes(head_faces_, format));
    });
    as_heads(
        store_rows(port(node_.y), piece(abi::variable::row), first_face(), head_faces_, strip_, results));
  }

  const graph::AttentionNode& node_;
  const AttentionShape& shape_;
  Strip strip_;
  Port partials_;
  uint32_t head_faces_;
  Index group_;  // Among all of a row's groups of query heads.
  Index first_partial_, blocks_;
};

}  // namespace

pto::Verdict<NodeSteps> write_steps(const graph::AttentionNode& node, const NodeContext& context) {
  const AttentionShape shape{node, context.graph};
  const uint64_t pieces = shape.pieces(node.q.region.rows);
  if (pieces > UINT32_MAX / tile::side / shape.partial_tiles())
    return pto::decline("", "attention of {} rows over {} has too many partial results", node.q.region.rows,
                        describe(context.graph.matrix_of(node.cache)));
  const TensorShape partials{TensorShape::Kind::dense, tile::Format::fp32, shape.strip.rows,
                             static_cast<uint32_t>(pieces * shape.partial_tiles() * tile::side)};
  return NodeSteps{.lists = {AttentionWriter{node, context, shape, partials}.write()},
                   .list_of_member = std::vector<uint32_t>(context.placement.member_count()),
                   .temporary = partials};
}

}  // namespace fttt::library
