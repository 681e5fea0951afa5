#include "runtime/library/attention_steps.hpp"

#include <limits>
#include <numbers>

#include "runtime/library/cache_record.hpp"

namespace fttt::library {
namespace {

// The constant registers. `rate` turns a difference of scores into a power of two.
constexpr uint32_t least = reg::constant(0), rate = reg::constant(1), linear = reg::constant(2),
                   square = reg::constant(3);

// The registers in which one vector of scores becomes weights.
struct Weighing {
  uint32_t address, score, power, weight;
};

// From scores less their largest. Weights are rounded to BF16 next, so this exponential is a short one, good
// to 1.1e-4: a cubic for 2^f, with k added to its exponent. It is exactly 1 at 0, and the least difference
// gives a denormal, which counts as 0. The vectors' words alternate, so that none waits for the one before.
// The last one's weight holds a constant until its own turn comes.
void exponentiate(Routine& routine, std::span<const Weighing> vectors) {
  const uint32_t held = vectors.back().weight;
  for (const Weighing& v : vectors) routine.sort(least, v.score);
  routine.set(held, rounder);
  for (const Weighing& v : vectors) routine.multiply_add(v.power, v.score, rate, held);
  for (const Weighing& v : vectors) routine.subtract(v.weight, v.power, held);
  for (const Weighing& v : vectors)
    routine.multiply_add(v.score, v.score, rate, v.weight, sfpu::negate_addend);
  for (const Weighing& v : vectors) routine.word(sfpu::shift_left(v.power, v.power, 23));
  routine.set(held, 0.054931640625F);
  for (const Weighing& v : vectors) routine.multiply_add(v.weight, held, v.score, square);
  for (const Weighing& v : vectors) routine.multiply_add(v.weight, v.weight, v.score, linear);
  for (const Weighing& v : vectors) routine.multiply_add(v.weight, v.weight, v.score, reg::one);
  for (const Weighing& v : vectors) routine.add_integers(v.weight, v.power);
}

void add_weights(Routine& routine, std::span<const Weighing> vectors, uint32_t largest, uint32_t sum) {
  for (const Weighing& v : vectors) routine.load(v.score, v.address);
  for (const Weighing& v : vectors) routine.subtract(v.score, v.score, largest);
  exponentiate(routine, vectors);
  for (const Weighing& v : vectors) routine.add(sum, sum, v.weight).store(v.weight, v.address);
}

// LoFi would keep only five bits of a key.
graph::Fidelity fidelity_of(const graph::AttentionNode& node) {
  return node.fidelity == graph::Fidelity::lofi ? graph::Fidelity::hifi2 : node.fidelity;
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
      group_{piece(abi::variable::head) * groups.count + piece(abi::variable::head_group)} {
  // With a mask, the scores have been scaled already.
  const float to_power = (node.mask ? 1 : node.scale) * std::numbers::log2e_v<float>;
  run(Routine{}.set_constants({-126.75F / to_power, to_power, 0.69329254F, 0.24222213F}));
}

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
  step.phases = phases_of(fidelity_of(node_), tile::Format::bf16);
}

void AttentionSteps::apply_mask(const Index& faces, const Strip& strip) {
  using namespace reg;
  Routine vector;
  vector.load(x, 0).load(t1, second_operand).multiply_add(x, x, t2, t1);
  vector.if_at_most(t1, t3).copy(x, t3).all_lanes().store(x, 0);
  run({Routine{}.set(t2, node_.scale).set_bits(t3, minus_infinity), vector, {}, odd_columns}, 0,
      faces * (strip.rows / odd_columns));
}

AttentionSteps::Softmax AttentionSteps::softmax_of(uint32_t group, const Strip& strip) {
  using namespace reg;
  const uint32_t largest = largest_of(group), sum = sum_of(group);
  VectorLoop hide{.stride = strip.rows}, compare = hide, weigh = hide;
  // t1 counts the positions in use from each lane's column on.
  hide.before.even_columns(t1).subtract_from_integer(t1, t2).set_bits(x, minus_infinity);
  hide.body.if_at_most(t1, zero).store(x, 0).all_lanes().add_integer(t1, t1, -1);
  hide.body.if_at_most(t1, zero).store(x, odd_columns).all_lanes();
  hide.body.add_integer(t1, t1, 1 - int32_t{tile::face_side});

  // The largest is finite even if every score is hidden, so that no difference is a NaN.
  compare.before.set(largest, std::numeric_limits<float>::lowest()).set_bits(sum, 0);
  compare.body.load(x, 0).load(t1, odd_columns).sort(x, largest).sort(t1, largest);
  compare.after.fold_lanes(Fold::maximum, largest);

  // The first group can use the second one's registers.
  if (group == 0) {
    add_weights(weigh.body, std::array{Weighing{0, x, t2, kept(2)}, Weighing{odd_columns, t1, t3, kept(3)}},
                largest, sum);
  } else {
    for (const uint32_t address : {0U, odd_columns})
      add_weights(weigh.body, std::array{Weighing{address, x, t1, t2}}, largest, sum);
  }
  weigh.after.fold_lanes(Fold::sum, sum);
  return {hide, compare, weigh};
}

void AttentionSteps::run_softmax(const Softmax& softmax, uint32_t group, const Index& faces) {
  const Index whole = piece(abi::variable::whole_faces), first_row = group * sfpu::group_rows;
  run(softmax.hide, first_row + whole * softmax.hide.stride, faces - whole);
  run(softmax.compare, first_row, faces);
  run(softmax.weigh, first_row, faces);
}

// Both are brought to the larger of their two largest scores. A row that does not attend to a span has a
// factor of zero there, and the other is exactly 1.
void AttentionSteps::add_span(uint32_t faces, const Strip& strip) {
  using namespace reg;
  Routine factors, face;
  for (uint32_t group = 0; group < strip.groups(); group++) {
    const uint32_t old = largest_of(group), next = sum_of(group);
    const uint32_t at = group * sfpu::group_rows, largest = (faces + 1) * strip.rows + at;
    factors.load(x, largest).load(t1, second_operand + largest).copy(t2, x).copy(t3, t1).sort(t3, t2);
    factors.store(t2, largest).subtract(x, x, t2).subtract(t1, t1, t2);
    exponentiate(factors, std::array{Weighing{0, x, t2, old}, Weighing{0, t1, t3, next}});
    face.load(x, at).load(t1, at + odd_columns).multiply(x, x, old).multiply(t1, t1, old);
    face.load(t2, second_operand + at).load(t3, second_operand + at + odd_columns);
    face.multiply_add(x, t2, next, x).multiply_add(t1, t3, next, t1).store(x, at).store(t1, at + odd_columns);
  }
  run({factors, face, {}, strip.rows}, 0, faces + 1);
}

void AttentionSteps::divide(uint32_t faces, const Strip& strip) {
  Routine factors, face;
  for (uint32_t group = 0; group < strip.groups(); group++) {
    const uint32_t at = group * sfpu::group_rows;
    invert_sum(factors.load(reg::x, faces * strip.rows + at)).copy(reg::kept(group), reg::x);
    scale_group(face, at, reg::kept(group));
  }
  run({factors, face, {}, strip.rows}, 0, faces);
}

// The sum is at least 1, unless every score was masked; then the output is zero.
Routine& AttentionSteps::invert_sum(Routine& routine) { return routine.sort(reg::one, reg::x).reciprocal(); }

Routine& AttentionSteps::scale_group(Routine& routine, uint32_t address, uint32_t factor) {
  using namespace reg;
  routine.load(x, address).load(t1, address + odd_columns).multiply(x, x, factor).multiply(t1, t1, factor);
  return routine.store(x, address).store(t1, address + odd_columns);
}

}  // namespace fttt::library
