// Each of ggml's operations as nodes of libfttt's.
#include <bit>

#include "integrations/ggml/core/builder.hpp"
#include "integrations/ggml/core/operations.hpp"
#include "integrations/ggml/core/placement.hpp"

namespace fttt::plugin {
namespace {

ft_tt_node node_of(ft_tt_node_kind kind, Value a, Value b = 0) {
  ft_tt_node node{};
  node.kind = kind;
  node.a = a;
  node.b = b;
  return node;
}

std::optional<Layout> layout_if_given(const Tensor* tensor) {
  return tensor != nullptr ? std::optional<Layout>{*tensor} : std::nullopt;
}

}  // namespace

Value Builder::compute(const Tensor& node) {
  switch (node.op) {
    case Op::mul_mat:
      return multiply(node);
    case Op::add:
    case Op::mul:
      return combine(node);
    case Op::scale:
      return scale(node);
    case Op::rms_norm:
      return normalise(node);
    case Op::rope:
      return rotate(node);
    case Op::swiglu:
      return swiglu(node);
    case Op::get_rows:
      return pick(node);
    case Op::attention:
      return attend(node);
    default:
      return 0;
  }
}

// The card's heads are multiples of 32 columns, so others are padded for each node that works by heads.
Value Builder::regroup(Value value, size_t from, size_t to) {
  if (value == 0 || from == to) return value;
  ft_tt_node node = node_of(FT_TT_NODE_REGROUP, value);
  node.width = from;
  node.count = to;
  return emit(node, recipe_[value].columns / from * to);
}

// The node that made a value, if it is of this kind and nothing else wants its result. A fused node is a copy
// of it with one more source. The library leaves out the original, which then has no reader.
const ft_tt_node* Builder::fusable(const Tensor& tensor, Value value, ft_tt_node_kind kind) const {
  const ft_tt_node& node = recipe_[value].node;
  const Value last_source = kind == FT_TT_NODE_MATMUL ? node.c : node.b;
  if (node.kind != kind || last_source != 0) return nullptr;
  // A pick's value can be that of its table, or a product of its own.
  for (const Tensor* each = &tensor.root();; each = &each->sources[0]->root()) {
    if (survey_.of(*each).readers != 1 || survey_.of(*each).escapes) return nullptr;
    if (each->op != Op::get_rows) return &node;
  }
}

Value Builder::multiply(const Tensor& node) {
  const ft_tt::Tensor* const weight = weight_on_card(node, survey_);
  if (weight == nullptr) return 0;
  const Tensor& x = *node.sources[1];
  const Value rows = matrix(x, x, x.counts[0], FT_TT_FORMAT_BF16);
  return rows != 0 ? emit(node_of(FT_TT_NODE_MATMUL, rows, recipe_.bind(*weight)), node.counts[0]) : 0;
}

Value Builder::combine(const Tensor& node) {
  const Tensor &left = *node.sources[0], &right = *node.sources[1];
  const bool is_row = right.rows() == 1;
  const size_t columns = columns_for(node, {&left, is_row ? nullptr : &right});
  const Value a = matrix(left, columns);
  if (a == 0) return 0;
  if (const ft_tt_node* norm = fusable(left, a, FT_TT_NODE_RMS_NORM);
      node.op == Op::mul && is_row && norm != nullptr && norm->width == right.counts[0]) {
    ft_tt_node fused = *norm;
    fused.b = row(right, fused.width);
    return fused.b != 0 ? emit(fused) : 0;
  }
  const Value b = is_row ? row(right, columns) : matrix(right, columns);
  if (b == 0) return 0;
  if (node.op == Op::mul) return emit(node_of(FT_TT_NODE_MULTIPLY, a, b));
  const ft_tt_node* product = fusable(left, a, FT_TT_NODE_MATMUL);
  const Value addend = product != nullptr ? b : a;
  if (product == nullptr && right.counts == node.counts) product = fusable(right, b, FT_TT_NODE_MATMUL);
  if (product == nullptr) return emit(node_of(FT_TT_NODE_ADD, a, b));
  ft_tt_node fused = *product;
  fused.c = addend;
  return emit(fused, columns);
}

Value Builder::scale(const Tensor& node) {
  const size_t columns = columns_for(node, {node.sources[0]});
  const Value a = matrix(*node.sources[0], columns);
  if (a == 0) return 0;
  Value& factors = factors_[{node.number, columns}];
  if (factors == 0) {
    factors = recipe_.input(1, columns);
    segment_.feeds.emplace_back([factors, columns, factor = node.number](Launch& launch) {
      std::fill_n(launch.input(factors, 1), columns, factor);
    });
  }
  return emit(node_of(FT_TT_NODE_MULTIPLY, a, factors));
}

Value Builder::normalise(const Tensor& node) {
  const size_t count = node.counts[0], columns = columns_for(node, {node.sources[0]});
  const size_t width = columns == count ? count : round_up(count, tile_side);
  ft_tt_node norm = node_of(FT_TT_NODE_RMS_NORM, regroup(matrix(*node.sources[0], columns), count, width));
  norm.width = width;
  norm.count = count;
  norm.epsilon = node.number;
  return regroup(emit(norm), width, count);
}

Value Builder::rotate(const Tensor& node) {
  const size_t head_size = node.counts[0], padded = round_up(head_size, tile_side);
  const size_t runs = node.rope.halves ? 2 : 1;  // The columns of each pair must still turn together.
  const Value heads = matrix(*node.sources[0], head_size * node.counts[1]);
  if (heads == 0 || !is_on_host(node.sources[1]) || !is_on_host(node.sources[2])) return 0;
  AnglesFeed feed{0,
                  node.rope,
                  *node.sources[1],
                  layout_if_given(node.sources[2]),
                  node.counts[2],
                  node.counts[2] * node.counts[3]};
  const auto known = std::ranges::find_if(angles_, [&](const AnglesFeed& other) {
    return other.rope == feed.rope && other.positions == feed.positions && other.divisors == feed.divisors &&
           other.tokens == feed.tokens && other.rows == feed.rows && recipe_[other.input].columns == padded;
  });
  if (known != angles_.end()) {
    feed.input = known->input;
  } else {
    feed.input = recipe_.input(plan_rows(feed.rows), padded);
    angles_.push_back(feed);
  }
  ft_tt_node rotation =
      node_of(FT_TT_NODE_ROTATE, regroup(heads, head_size / runs, padded / runs), feed.input);
  rotation.pairing = node.rope.halves ? FT_TT_PAIRING_HALVES : FT_TT_PAIRING_NEIGHBOURS;
  return regroup(emit(rotation), padded / runs, head_size / runs);
}

Value Builder::swiglu(const Tensor& node) {
  const Tensor& first = *node.sources[0];
  std::array<Value, 2> halves{};
  if (const Tensor* second = node.sources[1]) {
    const size_t columns = columns_for(node, {&first, second});
    halves = {matrix(first, columns), matrix(*second, columns)};
  } else {
    for (const size_t half : {0, 1}) {
      const Layout part{first.at(half * node.counts[0]), first.type, node.counts, first.stride_bytes};
      halves[node.gate_is_second ? 1 - half : half] = matrix(first, part, node.counts[0]);
    }
  }
  return halves[1] != 0 ? emit(node_of(FT_TT_NODE_SWIGLU, halves[0], halves[1])) : 0;
}

Value Builder::pick(const Tensor& node) {
  const Tensor &table = *node.sources[0], &indices = *node.sources[1];
  const Value rows = matrix(table, table.counts[0]);
  if (rows == 0 || !is_on_host(&indices)) return 0;
  // llama.cpp picks the rows that have outputs even from a single token, whose last layer can stay fused.
  if (table.rows() == 1 && node.rows() == 1 && held(table) != nullptr) {
    picks_.push_back({0, indices, 1});
    return rows;
  }
  auto feed = std::ranges::find_if(picks_, [&](const PickFeed& other) {
    return other.scalars != 0 && other.indices == indices && other.table_rows == table.rows();
  });
  if (feed == picks_.end())
    feed = picks_.insert(feed, {recipe_.scalars(plan_rows(node.rows())), indices, table.rows()});
  const auto picked_from = [&](Value matrix) {
    return recipe_.node(node_of(FT_TT_NODE_PICK_ROWS, matrix, feed->scalars), plan_rows(node.rows()),
                        recipe_[matrix].columns);
  };
  // Of a product that only this node reads, the other rows need not be computed.
  const ft_tt_node* const product = fusable(table, rows, FT_TT_NODE_MATMUL);
  if (product == nullptr || node.rows() >= table.rows()) return picked_from(rows);
  ft_tt_node smaller = *product;
  smaller.a = picked_from(smaller.a);
  return emit(smaller, table.counts[0]);
}

bool Builder::add(const Append& append, Cache& cache) {
  const size_t head_size = cache.head_size();
  std::array<Value, 2> halves{};
  for (const size_t half : {0, 1}) {
    const Tensor& source = *append.nodes[half]->sources[0];
    halves[half] = regroup(matrix(source, source.counts[0]), head_size, round_up(head_size, tile_side));
    if (halves[half] == 0 || !is_on_host(append.nodes[half]->sources[1])) return false;
  }
  const Layout &key_cells = *append.nodes[0]->sources[1], &value_cells = *append.nodes[1]->sources[1];
  const size_t cells = cache.halves()[0].rows();
  auto feed = std::ranges::find_if(appends_, [&](const AppendFeed& other) {
    return other.key_cells == key_cells && other.value_cells == value_cells &&
           other.positions == cache.positions() && other.cells == cells;
  });
  if (feed == appends_.end()) {
    const uint32_t rows = recipe_[halves[0]].rows;
    feed = appends_.insert(feed, {recipe_.scalars(rows), recipe_.scalars(rows), key_cells, value_cells,
                                  cache.positions(), cells});
  }
  feed->caches.push_back(&cache);
  appended_[&cache] = {feed->slots, feed->lengths};
  ft_tt_node node = node_of(FT_TT_NODE_APPEND, halves[0], halves[1]);
  node.cache = recipe_.bind(cache.tensor());
  node.slots = feed->slots;
  node.lengths = feed->lengths;
  emit(node);
  return true;
}

AttentionFeed* Builder::attention_feed(const Tensor& node, size_t first_slot) {
  const Tensor* mask = node.sources[3];
  if (const auto cast = mask != nullptr ? casts_.find(mask->id) : casts_.end(); cast != casts_.end()) {
    mask = cast->second->sources[0];
  } else if (!is_on_host(mask) || (mask != nullptr && mask->stride_bytes[0] != size_of(mask->type))) {
    return nullptr;
  }
  const Counts& counts = node.sources[0]->counts;
  AttentionFeed feed{
      0, 0, 0, 0, 0, layout_if_given(mask), first_slot, counts[3], counts[1], node.sources[1]->counts[1]};
  const auto key_of = [](const AttentionFeed& each) {
    return std::tie(each.mask, each.first_slot, each.sequences, each.tokens, each.positions);
  };
  const auto known = std::ranges::find(attentions_, key_of(feed), key_of);
  if (known != attentions_.end()) return &*known;
  const uint32_t rows = plan_rows(feed.sequences * feed.tokens);
  feed.slots = recipe_.scalars(rows);
  feed.lengths = recipe_.scalars(rows);
  feed.mask_input = recipe_.input(rows, 0);
  return &attentions_.emplace_back(std::move(feed));
}

Value Builder::attend(const Tensor& node) {
  const Tensor &queries = *node.sources[0], &keys = *node.sources[1], &values = *node.sources[2];
  const size_t head_size = queries.counts[0], padded = round_up(head_size, tile_side);
  const Value heads = matrix(queries, queries.with_middle_axes_swapped(), head_size * queries.counts[2]);
  if (heads == 0) return 0;
  Cache* const cache = cache_attended_by(node);
  CardTensor spare;
  if (cache == nullptr) {
    if (!is_on_host(&keys) || !is_on_host(&values)) return 0;
    ft_tt_cache_options shape{};
    shape.slots = keys.counts[3];
    shape.heads = keys.counts[2];
    shape.head_size = padded;
    shape.context = std::bit_ceil(keys.counts[1]);
    spare = card_.spare_cache(shape, segment_.kept.size());
    if (!spare) return 0;
  }
  AttentionFeed* const feed = attention_feed(node, cache != nullptr ? CacheView::of(node)->first_slot : 0);
  if (feed == nullptr) return 0;
  if (cache == nullptr) {
    feed->copied.push_back({keys, values, segment_.kept.emplace_back(spare).get()});
  } else {
    feed->caches.push_back(cache);
    const auto append = appended_.find(cache);
    if (append != appended_.end() && append->second.first < feed->slots)
      std::tie(feed->append_slots, feed->append_lengths) = append->second;
  }
  ft_tt_node attention = node_of(FT_TT_NODE_ATTENTION, regroup(heads, head_size, padded));
  attention.c = feed->mask_input;
  attention.cache = recipe_.bind(cache != nullptr ? cache->tensor() : *spare);
  attention.slots = feed->slots;
  attention.lengths = feed->lengths;
  attention.scale = node.number;
  return regroup(emit(attention), padded, head_size);
}

}  // namespace fttt::plugin
