#include "runtime/library/attention_steps.hpp"

#include <limits>
#include <numbers>

#include "runtime/library/cache_record.hpp"

namespace fttt::library {
namespace {

// The registers in which one vector of scores becomes weights.
struct Weighing {
  uint32_t address, value, power, spare;
};

// Weights are rounded to BF16 next, so this exponential is a short one, good to 6e-4: 2^k times a cubic. It
// is exactly 1 at 0, and 0 from -88 down. The words of the vectors alternate, so that none waits for the one
// before. With two, the second's spare register holds ln 2 for a while. With one, t3 must hold it.
void add_weights(Routine& routine, std::span<const Weighing> vectors, uint32_t largest, uint32_t sum) {
  using namespace reg;
  namespace constant = abi::vector;
  const uint32_t whole = vectors[0].spare, ln2 = vectors.size() == 1 ? uint32_t{t3} : vectors[1].spare;
  for (const Weighing& v : vectors) routine.load(v.value, v.address);
  for (const Weighing& v : vectors) routine.subtract(v.value, v.value, largest);
  for (const Weighing& v : vectors) routine.set(v.spare, -88.F);
  for (const Weighing& v : vectors) routine.sort(v.spare, v.value);
  for (const Weighing& v : vectors)
    routine.multiply_add(v.power, v.value, constant::log2_e, constant::rounder);
  if (vectors.size() != 1) routine.set(ln2, std::numbers::ln2_v<float>);
  for (const Weighing& v : vectors) {
    routine.subtract(whole, v.power, constant::rounder).word(sfpu::shift_left(v.power, v.power, 23));
    routine.multiply_add(v.value, whole, ln2, v.value, sfpu::negate_product);
  }
  for (const Weighing& v : vectors) routine.set(v.spare, 0.1630859375F);
  for (const uint32_t coefficient : std::array<uint32_t, 3>{constant::half_square, one, one}) {
    for (const Weighing& v : vectors) routine.multiply_add(v.spare, v.spare, v.value, coefficient);
  }
  for (const Weighing& v : vectors) routine.multiply(v.value, v.spare, v.power);
  for (const Weighing& v : vectors) routine.add(sum, sum, v.value).store(v.value, v.address);
}

}  // namespace

HeadGroups::HeadGroups(const graph::AttentionNode& node, const CacheLayout& cache, uint32_t most_heads) {
  const uint32_t sharing = node.q.region.columns / cache.head_size / cache.heads;
  for (heads = std::min(sharing, most_heads); sharing % heads != 0;) heads--;
  count = sharing / heads;
}

AttentionSteps::AttentionSteps(const graph::AttentionNode& node, const NodeContext& context,
                               const HeadGroups& groups)
    : VectorWriter{context, graph::accesses_of(node)},
      node_{node},
      cache_{context.graph.matrix_of(node.cache)},
      groups_{groups},
      group_{piece(abi::variable::head) * groups.count + piece(abi::variable::head_group)} {}

abi::SearchStep& AttentionSteps::search(abi::Op op, bool is_first) {
  abi::SearchStep& step = add(op).step.search;
  step.cache = record_of(cache_, node_.sequences);
  step.rows = node_.q.region.rows;
  step.head_groups = groups_.count;
  step.members = context().placement.member_count();
  step.is_first = is_first ? 1 : 0;
  return step;
}

// Pages that are not in use are not read, and what lies in their place does no harm: its scores are replaced,
// and its values multiplied by zero.
void AttentionSteps::load_pages(abi::Op op, const Index& first_tile, uint32_t tiles, uint32_t pages,
                                BufferName target) {
  NamedStep& load = transfer(op, port(node_.cache), 0, piece(abi::variable::cache_tile) + first_tile, tiles);
  load.step.transfer.runs = pages;
  load.step.transfer.tensor_run_stride = cache_.page_tiles();
  commit(load, target, pages * tiles * tile::bytes(tile::Format::bf16));
}

void AttentionSteps::multiply_pages(const PageProduct& product) {
  NamedStep& named = add(abi::Op::multiply);
  named.source = product.rows;
  named.second_source = product.pages;
  abi::MultiplyStep& step = named.step.multiply;
  step.a_bytes = offset(product.rows_bytes);
  step.b_bytes = offset(product.pages_bytes);
  step.b_stride_bytes = (product.are_keys ? product.tiles : 1) * tile::bytes(tile::Format::bf16);
  step.k_tiles = product.are_keys ? product.tiles : abi::block_pages;
  step.columns = product.are_keys ? abi::block_pages : product.tiles;
  step.b_format = hardware_code(tile::Format::bf16);
  step.b_transposed = product.are_keys ? 1 : 0;
  step.b_by_rows = product.are_keys ? 0 : 1;
  step.rows = multiplied_rows(product.row_count);
  step.a_stored_rows = product.row_count;
  step.phases = phases_of(graph::Fidelity::standard, tile::Format::bf16);
}

void AttentionSteps::apply_mask(const Index& faces, const Strip& strip) {
  using namespace reg;
  Routine vector;
  vector.load(x, 0).load(t1, second_operand).multiply_add(x, x, t2, t1);
  vector.if_at_most(t1, t3).copy(x, t3).all_lanes().store(x, 0);
  run(Routine{}.set(t2, node_.scale).set_bits(t3, minus_infinity));
  run(vector, 0, faces * (strip.rows / odd_columns), odd_columns);
}

void AttentionSteps::weigh(uint32_t group, const Index& faces, const Strip& strip, Routine begin,
                           const Routine& end) {
  using namespace reg;
  const uint32_t largest = largest_of(group), sum = sum_of(group), first_row = group * sfpu::group_rows;
  // t1 counts the positions in use from each lane's column on. The largest is finite even if every score is
  // masked, so that no difference is a NaN.
  begin.even_columns(t1).subtract_from_integer(t1, t2).set(t3, node_.mask ? 1 : node_.scale);
  run(begin.set(largest, std::numeric_limits<float>::lowest()).set_bits(sum, 0));

  Routine compare;
  compare.load(x, 0).load(t2, odd_columns).multiply(x, x, t3).multiply(t2, t2, t3);
  compare.if_at_most(t1, zero).set_bits(x, minus_infinity).all_lanes().add_integer(t1, t1, -1);
  compare.if_at_most(t1, zero)
      .set_bits(t2, minus_infinity)
      .all_lanes()
      .add_integer(t1, t1, 1 - int32_t{tile::face_side});
  compare.store(x, 0).store(t2, odd_columns).sort(x, largest).sort(t2, largest);
  run(compare, first_row, faces, strip.rows);

  Routine fold, weights;
  fold.fold_lanes(Fold::maximum, largest);
  if (strip.groups() == 1) {
    add_weights(weights, std::array{Weighing{0, x, t2, kept(2)}, Weighing{odd_columns, t1, t3, kept(3)}},
                largest, sum);
  } else {
    fold.set(t3, std::numbers::ln2_v<float>);
    for (const uint32_t address : {0U, odd_columns})
      add_weights(weights, std::array{Weighing{address, x, t1, t2}}, largest, sum);
  }
  run(fold);
  run(weights, first_row, faces, strip.rows);

  Routine last;
  last.fold_lanes(Fold::sum, sum);
  for (const uint32_t word : end.words()) last.word(word);
  run(last);
}

// Both are brought to the larger of their two largest scores. A row that does not attend to a span has a
// factor of zero there, and the other is exactly 1.
void AttentionSteps::add_span(uint32_t faces, const Strip& strip) {
  using namespace reg;
  Routine factors, face;
  for (uint32_t group = 0; group < strip.groups(); group++) {
    const uint32_t old = largest_of(group), next = sum_of(group);
    const uint32_t at = group * sfpu::group_rows, largest = (faces + 1) * strip.rows + at;
    factors.load(old, largest).load(next, second_operand + largest).copy(x, old).copy(t2, next);
    factors.sort(x, t2).store(t2, largest).subtract(x, x, t2).exponential();
    factors.copy(t1, old).copy(t2, next).copy(old, one).copy(next, x);
    factors.if_at_most(t1, t2).copy(old, x).copy(next, one).all_lanes();
    face.load(x, at).load(t1, at + odd_columns).multiply(x, x, old).multiply(t1, t1, old);
    face.load(t2, second_operand + at).load(t3, second_operand + at + odd_columns);
    face.multiply_add(x, t2, next, x).multiply_add(t1, t3, next, t1).store(x, at).store(t1, at + odd_columns);
  }
  run(factors);
  run(face, 0, faces + 1, strip.rows);
}

void AttentionSteps::divide(uint32_t faces, const Strip& strip) {
  Routine factors, face;
  for (uint32_t group = 0; group < strip.groups(); group++) {
    const uint32_t at = group * sfpu::group_rows;
    invert_sum(factors.load(reg::x, faces * strip.rows + at)).copy(reg::kept(group), reg::x);
    scale_group(face, at, reg::kept(group));
  }
  run(factors);
  run(face, 0, faces, strip.rows);
}

// The sum is at least 1, unless every score was masked; then the output is zero.
Routine& AttentionSteps::invert_sum(Routine& routine) { return routine.sort(reg::one, reg::x).reciprocal(); }

Routine& AttentionSteps::scale_group(Routine& routine, uint32_t address, uint32_t factor) {
  using namespace reg;
  routine.load(x, address).load(t1, address + odd_columns).multiply(x, x, factor).multiply(t1, t1, factor);
  return routine.store(x, address).store(t1, address + odd_columns);
}

}  // namespace fttt::library
