#include "runtime/graph/divide.hpp"

#include <algorithm>
#include <cstring>

namespace fttt::graph {
namespace {

constexpr uint32_t exchange_scalar_count = sizeof(abi::ExchangeScalars) / sizeof(uint32_t);

bool has_some(const Edges& edges, uint32_t card) { return edges[card] != edges[card + 1]; }

Edges rescaled(Edges edges, uint32_t from, uint32_t to) {
  for (uint32_t& edge : edges) edge = edge / from * to;
  return edges;
}

// Whether no edge falls inside a run of `unit` columns.
bool cuts_between(const Edges& edges, uint32_t unit) {
  return std::ranges::all_of(edges, [&](uint32_t edge) { return edge % unit == 0 || edge == edges.back(); });
}

class Divider {
 public:
  Divider(const Graph& graph, std::span<const uint32_t> banks, uint32_t host_operands)
      : graph_{graph}, cards_{static_cast<uint32_t>(banks.size())}, held_(graph.values().size()) {
    division_.graphs.resize(cards_);
    for (Graph& each : division_.graphs) {
      for (const auto& [least, most] : graph.scalars()) each.scalar(least, most);
      each.end_callers_scalars();
      exchange_scalars_ = each.row_scalars(exchange_scalar_count, 0, UINT32_MAX);
    }
    for (ValueId value = 0; value < held_.size(); value++) {
      if (!graph.values()[value].travel) declare_operand(value, banks, host_operands);
    }
    for_each_node(graph.nodes(), [&](const auto& node) {
      for (const Access& access : accesses_of(node)) held_[access.view->value].uses++;
    });
  }

  Result<Division> run() {
    for (const Node& node : graph_.nodes())
      FT_TRY(std::visit([&](const auto& what) { return visit(what); }, node.what));
    return std::move(division_);
  }

 private:
  using ByCard = std::vector<View>;

  // A value on the cards: whole on each, or in parts, or both once it has been exchanged.
  struct Held {
    ByCard whole, parts;
    Edges edges;
    std::optional<uint32_t> host_operand;
    uint32_t uses = 0;
  };

  // One of a node's views, of which each card takes only its columns.
  struct Cut {
    const View* view;
    Edges edges;
  };

  void declare_operand(ValueId value, std::span<const uint32_t> banks, uint32_t host_operands) {
    const TensorShape& shape = graph_.values()[value].shape;
    Held& held = held_[value];
    const bool is_dense = shape.kind == TensorShape::Kind::dense;
    if (division_.output_cuts.size() < host_operands) held.host_operand = division_.output_cuts.size();
    division_.output_cuts.emplace_back();
    if (!is_dense) held.edges = edges_of(shape, banks);
    for (uint32_t card = 0; card < cards_; card++) {
      const TensorShape part = fttt::part_of(shape, banks, card);
      (is_dense ? held.whole : held.parts)
          .push_back(division_.graphs[card].operand(part.tiles() != 0 ? part : shape));
    }
  }

  static Result<void> visit(const Repeat& /*loop*/) {
    return fail(Errc::unsupported, "a graph with loops runs on one card only");
  }

  template <class Leaf>
  Result<void> visit(const Leaf& node) {
    for (const Access& access : accesses_of(node)) {
      if (!access.view->region.column.is_constant())
        return fail(Errc::unsupported, "a view whose columns move runs on one card only");
    }
    return divide_node(node);
  }

  template <class Leaf>
  Result<void> divide_node(const Leaf& node) {
    return add_whole(node);
  }

  Result<void> divide_node(const MatmulNode& node) {
    const Edges edges = edges_in(node.weight);
    std::vector<Cut> cuts{{&node.weight, edges}, {&node.y, edges}};
    if (node.addend) cuts.push_back({&*node.addend, edges});
    return add_cut(node, cuts);
  }

  Result<void> divide_node(const ElementwiseNode& node) {
    std::optional<Edges> edges = edges_to_keep(node.a, node.y, 1);
    if (!edges && node.b) edges = edges_to_keep(*node.b, node.y, 1);
    if (!edges) return add_whole(node);
    std::vector<Cut> cuts{{&node.a, *edges}, {&node.y, *edges}};
    if (node.b) cuts.push_back({&*node.b, *edges});
    return add_cut(node, cuts);
  }

  template <class Leaf>
  Result<void> keep_cut(const Leaf& node, const View& x, uint32_t unit) {
    const std::optional<Edges> edges = edges_to_keep(x, node.y, unit);
    return edges ? add_cut(node, {{&x, *edges}, {&node.y, *edges}}) : add_whole(node);
  }

  Result<void> divide_node(const NormNode& node) { return keep_cut(node, node.x, node.width); }
  Result<void> divide_node(const RotateNode& node) {
    return keep_cut(node, node.x, node.angles.region.columns);
  }

  Result<void> divide_node(const RegroupNode& node) {
    const bool is_copy = node.from == node.to;
    const std::optional<Edges> edges = edges_to_keep(node.x, node.y, is_copy ? 1 : node.from);
    if (!edges) return add_whole(node);
    if (is_copy) {
      return add_cut(node, {{&node.x, *edges}, {&node.y, *edges}},
                     [](RegroupNode& part) { part.from = part.to = part.x.region.columns; });
    }
    const Edges after = rescaled(*edges, node.from, node.to);
    return cuts_between(after, tile::side) ? add_cut(node, {{&node.x, *edges}, {&node.y, after}})
                                           : add_whole(node);
  }

  Result<void> divide_node(const AppendNode& node) {
    const Edges edges = columns_of_heads(node.cache, node.keys);
    return add_cut(node, {{&node.keys, edges}, {&node.values, edges}, {&node.cache, edges}});
  }

  Result<void> divide_node(const AttentionNode& node) {
    const Edges edges = columns_of_heads(node.cache, node.q);
    return add_cut(node, {{&node.q, edges}, {&node.y, edges}, {&node.cache, edges}});
  }

  Result<void> divide_node(const PickNode& node) {
    if (graph_.matrix_of(node.table).kind != TensorShape::Kind::weight) return keep_cut(node, node.table, 1);
    const Edges edges = edges_in(node.table);
    const TensorShape picked{TensorShape::Kind::dense, tile::Format::fp32, node.y.region.rows,
                             node.y.region.columns};
    Edges blocks{0};
    for (uint32_t card = 0; card < cards_; card++)
      blocks.push_back(blocks.back() + (has_some(edges, card) ? picked.tile_columns() * tile::side : 0));
    const uint32_t last_block = blocks.back() / (picked.tile_columns() * tile::side) - 1;

    const ByCard tables = columns_of(node.table, edges);
    ByCard parts(cards_);
    RowScalars owners = 0;
    for (uint32_t card = 0; card < cards_; card++) {
      Graph& graph = division_.graphs[card];
      const RowScalars rows =
          graph.row_scalars(picked.rows, 0, std::max(tables[card].region.columns, 1U) - 1);
      owners = graph.row_scalars(picked.rows, 0, last_block);
      if (!has_some(edges, card)) continue;
      parts[card] = graph.result(picked, Travel::in_l1);
      graph.add(PickNode{tables[card], parts[card], rows});
    }
    division_.lookups.push_back({node.rows, picked.rows, edges});

    const ByCard all = new_results({picked.kind, picked.format, picked.rows, blocks.back()}, Travel::in_l1);
    exchange(parts, blocks, all);
    const ByCard y = whole_target(node.y);
    for (uint32_t card = 0; card < cards_; card++)
      division_.graphs[card].add(SelectNode{all[card], y[card], owners});
    return {};
  }

  Edges columns_of_heads(const View& cache, const View& heads) const {
    return rescaled(held_[cache.value].edges, 1, heads.region.columns / graph_.matrix_of(cache).heads);
  }

  // The edges of a value's parts, counted from a view's corner.
  Edges edges_in(const View& view) const {
    Edges edges = held_[view.value].edges;
    const auto first = static_cast<uint32_t>(view.region.column.constant());
    for (uint32_t& edge : edges) edge = std::clamp(edge, first, first + view.region.columns) - first;
    return edges;
  }

  bool is_result(const View& view) const { return graph_.values()[view.value].travel.has_value(); }
  bool is_all(const View& view) const { return view.region == Region::whole(graph_.matrix_of(view)); }
  bool can_stay_cut(const View& y) const {
    return is_result(y) || (held_[y.value].host_operand && held_[y.value].uses == 1 && is_all(y));
  }

  // Empty if the node that makes y from x had better run whole, or must.
  std::optional<Edges> edges_to_keep(const View& x, const View& y, uint32_t unit) const {
    if (!held_[x.value].whole.empty() || !can_stay_cut(y)) return std::nullopt;
    const Edges edges = edges_in(x);
    return cuts_between(edges, unit) ? std::optional{edges} : std::nullopt;
  }

  ByCard new_results(const TensorShape& shape, Travel travel) {
    ByCard results;
    for (Graph& graph : division_.graphs) results.push_back(graph.result(shape, travel));
    return results;
  }

  void exchange(const ByCard& parts, const Edges& edges, const ByCard& whole) {
    ExchangeNode node{.part = {}, .y = {}, .edges = {}, .scalars = exchange_scalars_};
    for (const uint32_t edge : edges) node.edges.push_back(ceil_div(edge, tile::side));
    for (node.card = 0; node.card < cards_; node.card++) {
      node.part = has_some(edges, node.card) ? std::optional{parts[node.card]} : std::nullopt;
      node.y = whole[node.card];
      division_.graphs[node.card].add(node);
    }
    const Graph& last = division_.graphs.back();
    division_.exchanges++;
    division_.rounds += abi::exchange::rounds(step_of(node, last), last.matrix_of(node.y).tile_bytes());
  }

  ByCard whole_of(const View& view) {
    Held& held = held_[view.value];
    if (held.whole.empty()) {
      const Value& value = graph_.values()[view.value];
      held.whole = new_results(value.shape, value.travel.value_or(Travel::in_l1));
      exchange(held.parts, held.edges, held.whole);
    }
    ByCard views = held.whole;
    for (View& each : views) each.region = view.region;
    return views;
  }

  // Each card's columns of a view. They come from its own part if they lie there on every card.
  ByCard columns_of(const View& view, const Edges& edges) {
    const Held& held = held_[view.value];
    if (graph_.matrix_of(view).kind == TensorShape::Kind::cache) return held.parts;
    const bool are_own = !held.parts.empty() && edges_in(view) == edges;
    ByCard views = are_own ? held.parts : whole_of(view);
    for (uint32_t card = 0; card < cards_; card++) {
      views[card].region = {view.region.row,
                            view.region.column + edges[card] - (are_own ? held.edges[card] : 0),
                            view.region.rows, edges[card + 1] - edges[card]};
    }
    return views;
  }

  ByCard whole_target(const View& y) {
    const Value& value = graph_.values()[y.value];
    if (value.travel) held_[y.value].whole = new_results(value.shape, *value.travel);
    return whole_of(y);
  }

  ByCard cut_target(const View& y, const Edges& edges) {
    Held& held = held_[y.value];
    const bool is_output = !is_result(y) && can_stay_cut(y);
    ByCard parts(cards_);
    for (uint32_t card = 0; card < cards_; card++) {
      if (!has_some(edges, card)) continue;
      TensorShape shape = graph_.shape_of(y);
      shape.columns = edges[card + 1] - edges[card];
      Graph& graph = division_.graphs[card];
      parts[card] = is_output ? graph.reshape(held.whole[card].value, shape)
                              : graph.result(shape, graph_.values()[y.value].travel.value_or(Travel::in_l1));
    }
    if (is_output) division_.output_cuts[*held.host_operand] = edges;
    if (is_result(y)) {
      held.parts = parts;
      held.edges = edges;
    }
    return parts;
  }

  // An exchange writes whole tiles, so a copy follows it unless those are all y's own, with no rows of
  // padding.
  void write_everywhere(const View& y, const ByCard& parts, const Edges& edges) {
    const TensorShape shape = graph_.shape_of(y);
    const ByCard targets = whole_of(y);
    if (is_all(y) && shape.rows % shape.stored_rows() == 0) return exchange(parts, edges, targets);
    const ByCard whole = new_results(shape, Travel::in_l1);
    exchange(parts, edges, whole);
    for (uint32_t card = 0; card < cards_; card++) {
      if (shape.format == tile::Format::fp32) {
        division_.graphs[card].add(ElementwiseNode{.a = whole[card], .y = targets[card]});
      } else {
        division_.graphs[card].add(RegroupNode{whole[card], targets[card], shape.columns, shape.columns});
      }
    }
  }

  template <class Leaf>
  Result<void> add_whole(const Leaf& node) {
    return add_cut(node, {});
  }

  // Views that `cuts` does not name are whole on every card. A card with no columns leaves the node out.
  template <class Leaf>
  Result<void> add_cut(const Leaf& node, const std::vector<Cut>& cuts,
                       std::type_identity_t<void (*)(Leaf&)> adjust = nullptr) {
    const std::vector<Access> accesses = accesses_of(node);
    std::vector<ByCard> views;
    for (const auto& [view, reads, writes] : accesses) {
      const auto cut = std::ranges::find(cuts, view, &Cut::view);
      const TensorShape& shape = graph_.matrix_of(*view);
      const bool is_dense = shape.kind == TensorShape::Kind::dense;
      if (cut != cuts.end()) {
        views.push_back(writes && is_dense ? cut_target(*view, cut->edges) : columns_of(*view, cut->edges));
      } else if (is_dense) {
        views.push_back(writes ? whole_target(*view) : whole_of(*view));
      } else {
        return fail(
            Errc::unsupported,
            "a tile program cannot use {} on a list of cards, since each card holds only a part of it",
            describe(shape));
      }
    }
    for (uint32_t card = 0; card < cards_; card++) {
      if (!cuts.empty() && !has_some(cuts.front().edges, card)) continue;
      Leaf part = node;
      const std::vector<Access> fields = accesses_of(part);  // They point into `part`, which is not const.
      for (size_t index = 0; index < fields.size(); index++)
        *const_cast<View*>(fields[index].view) = views[index][card];
      if (adjust != nullptr) adjust(part);
      division_.graphs[card].add(std::move(part));
    }
    for (size_t index = 0; index < accesses.size(); index++) {
      const View& view = *accesses[index].view;
      const auto cut = std::ranges::find(cuts, &view, &Cut::view);
      if (accesses[index].writes && cut != cuts.end() && !can_stay_cut(view) &&
          graph_.matrix_of(view).kind == TensorShape::Kind::dense)
        write_everywhere(view, views[index], cut->edges);
    }
    return {};
  }

  const Graph& graph_;
  uint32_t cards_;
  std::vector<Held> held_;  // By value.
  RowScalars exchange_scalars_ = 0;
  Division division_;
};

}  // namespace

void Division::write_scalars(uint32_t card, std::span<const uint32_t> given,
                             const abi::ExchangeScalars& exchanges, std::span<uint32_t> out) const {
  uint32_t* next = std::ranges::copy(given, out.data()).out;
  std::memcpy(next, &exchanges, sizeof exchanges);
  next += exchange_scalar_count;
  for (const auto& [rows, count, edges] : lookups) {
    for (uint32_t row = 0; row < count; row++) {
      const uint32_t wanted = given[rows + row];
      uint32_t owner = 0, block = 0;
      for (; wanted >= edges[owner + 1]; owner++) block += has_some(edges, owner) ? 1 : 0;
      next[row] = owner == card ? wanted - edges[card] : 0;
      next[count + row] = block;
    }
    next += size_t{2} * count;
  }
}

Result<Division> divide(const Graph& graph, std::span<const uint32_t> banks, uint32_t host_operands) {
  return Divider{graph, banks, host_operands}.run();
}

abi::ExchangeStep step_of(const ExchangeNode& node, const Graph& graph) {
  abi::ExchangeStep step{};
  step.scalars = node.scalars;
  step.card = node.card;
  step.cards = node.edges.size() - 1;
  step.tile_rows = graph.matrix_of(node.y).tile_rows();
  std::ranges::copy(node.edges, step.edges);
  return step;
}

}  // namespace fttt::graph
