#include "integrations/ggml/core/recipe.hpp"

#include <xxhash.h>

#include <algorithm>
#include <numeric>

namespace fttt::plugin {
namespace {

using ItemKind = Recipe::Item::Kind;
// Its bytes are hashed, so it may have no padding.
static_assert(sizeof(Recipe::Item) == 8 * sizeof(uint32_t) + sizeof(void*) + sizeof(ft_tt_node));

constexpr std::array value_fields{&ft_tt_node::a,     &ft_tt_node::b,     &ft_tt_node::c,
                                  &ft_tt_node::cache, &ft_tt_node::slots, &ft_tt_node::lengths};

}  // namespace

Value Recipe::add(const Item& item) {
  items_.push_back(item);
  return items_.size();
}

Value Recipe::input(uint32_t rows, uint32_t columns, ft_tt_tensor_format format) {
  const auto place = static_cast<uint32_t>(inputs_.size());
  return inputs_.emplace_back(
      add({.kind = ItemKind::input, .rows = rows, .columns = columns, .format = format, .place = place}));
}

Value Recipe::scalars(uint32_t count) {
  const auto place = static_cast<uint32_t>(scalars_.size());
  return scalars_.emplace_back(add({.kind = ItemKind::scalars, .rows = count, .place = place}));
}

Value Recipe::bind(const ft_tt::Tensor& tensor) {
  Value& value = bound_[&tensor];
  if (value == 0) value = add({.kind = ItemKind::bound, .tensor = &tensor});
  return value;
}

Value Recipe::view(Value matrix, uint32_t first_column, uint32_t columns) {
  const Item& whole = (*this)[matrix];
  Item view{.kind = ItemKind::view,
            .rows = whole.rows,
            .columns = columns,
            .first_column = first_column,
            .depth = whole.depth};
  view.node.a = matrix;
  return add(view);
}

Value Recipe::node(const ft_tt_node& node, uint32_t rows, uint32_t columns) {
  uint32_t depth = 0;
  for (const auto field : value_fields) {
    if (node.*field != 0) depth = std::max(depth, (*this)[node.*field].depth);
  }
  // A cache's depth is that of its last use, which keeps its uses in order.
  if (node.cache != 0) items_[node.cache - 1].depth = depth + 1;
  appends_ = appends_ || node.kind == FT_TT_NODE_APPEND;
  return add({.kind = ItemKind::node, .rows = rows, .columns = columns, .depth = depth + 1, .node = node});
}

size_t Recipe::output(Value value, ft_tt_tensor_format format) {
  outputs_.push_back({value, format});
  return outputs_.size() - 1;
}

void Recipe::set_columns(Value input, uint32_t columns) {
  if (std::exchange(items_[input - 1].columns, columns) != columns) plan_.reset();
}

void Recipe::set_same_as(Value scalars, Value earlier) {
  if (std::exchange(items_[scalars - 1].same_as, earlier) != earlier) plan_.reset();
}

const ft_tt::Plan& Recipe::plan(Card& card) {
  if (plan_) return *plan_;
  const XXH128_hash_t hash =
      XXH3_128bits_withSeed(items_.data(), std::span{items_}.size_bytes(),
                            XXH3_64bits(outputs_.data(), std::span{outputs_}.size_bytes()));
  plan_ = card.plan({hash.high64, hash.low64}, [&] { return compile(card.device); });
  return *plan_;
}

// ggml finishes the queries before it starts on the keys. In order of depth, the matmuls that share a row are
// neighbours instead, and then the norms and the rotations: the order that the library runs fastest.
ft_tt::Result<ft_tt::Plan> Recipe::compile(const ft_tt::Device& device) const {
  std::vector<Value> order(items_.size());
  std::iota(order.begin(), order.end(), 1);
  std::ranges::stable_sort(order, {}, [&](Value value) {
    return (*this)[value].kind == ItemKind::bound ? 0 : (*this)[value].depth;
  });
  ft_tt::Graph graph{device};
  std::vector<Value> made(items_.size() + 1);
  for (const Value value : order) {
    const Item& item = (*this)[value];
    ft_tt_node node = item.node;
    for (const auto field : value_fields) node.*field = made[node.*field];
    switch (item.kind) {
      case ItemKind::input:
        if (item.columns != 0)
          made[value] = graph.input(item.rows, item.columns, static_cast<ft_tt_tensor_format>(item.format));
        break;
      case ItemKind::scalars:
        made[value] = item.same_as != 0 ? made[item.same_as] : graph.scalars(item.rows);
        break;
      case ItemKind::bound:
        made[value] = graph.bind(*item.tensor);
        break;
      case ItemKind::view:
        made[value] = graph.view(node.a, 0, item.first_column, item.rows, item.columns);
        break;
      case ItemKind::node:
        made[value] = graph.node(node);
        break;
    }
  }
  for (const Output& output : outputs_)
    graph.output(made[output.value], static_cast<ft_tt_tensor_format>(output.format));
  return graph.plan();
}

}  // namespace fttt::plugin
