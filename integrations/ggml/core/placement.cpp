#include "integrations/ggml/core/placement.hpp"

#include "integrations/ggml/core/buffer.hpp"
#include "integrations/ggml/core/operations.hpp"

namespace fttt::plugin {
namespace {

const Tensor* weight_of(const Tensor& node, const Survey& survey) {
  const bool is_product = node.op == Op::mul_mat || node.op == Op::mul_mat_id;
  return is_product && card_can_compute(node) && survey.is_constant(*node.sources[0]) ? node.sources[0]
                                                                                      : nullptr;
}

// Two tensors are a cache if the graph appends to both and then attends to them.
void place_caches(const Graph& graph) {
  std::optional<Append> append;
  for (size_t index = 0; index < graph.nodes.size(); index++) {
    const Tensor& node = *graph.nodes[index];
    if (auto found = Append::at(graph, index, graph.nodes.size())) append = found;
    const std::optional<CacheView> view = CacheView::of(node);
    if (view && append && append->sort_for(view->halves))
      node.sources[1]->root().buffer->make_cache(view->halves, view->head_size);
  }
  for (const Tensor* node : graph.nodes) {
    const Tensor& root = node->root();
    if (node->op == Op::set_rows && root.role == Role::constant && root.buffer != nullptr &&
        cache_under(root) == nullptr)
      root.buffer->stop_awaiting();
  }
}

struct Unplaced {
  const Tensor* weight;
  std::string content;  // Empty unless it is a model's.
};

std::vector<Unplaced> find_unplaced(const Graph& graph, const Survey& survey, const Card& card) {
  std::vector<Unplaced> unplaced;
  std::vector<bool> seen(graph.tensors.size());
  for (const Tensor* node : graph.nodes) {
    const Tensor* const weight = weight_of(*node, survey);
    if (weight == nullptr || seen[weight->id] || weight->buffer->weight(*weight) != nullptr ||
        cache_under(*weight) != nullptr)
      continue;
    seen[weight->id] = true;
    weight->buffer->restore(weight->memory());
    unplaced.push_back(
        {weight, weight->role == Role::model ? content_of(*weight, card.format_for(*weight)) : ""});
  }
  return unplaced;
}

}  // namespace

void place(const Graph& graph, const Survey& survey, Card& card, std::optional<Shelf::Model>& model) {
  std::vector<Unplaced> unplaced = find_unplaced(graph, survey, card);
  for (const Unplaced& each : unplaced) {
    if (!model && !each.content.empty()) model = card.shelf.begin_use(each.content);
  }
  if (model) card.model_in_use = model->id;
  place_caches(graph);
  if (unplaced.empty()) return;

  const auto keep = [&](const Tensor& weight, const CardTensor& on_card) {
    weight.buffer->keep_weight(weight, on_card);
    const Usage& usage = survey.of(weight);
    if (on_card && weight.role == Role::model && usage.products == usage.readers) weight.buffer->shed(weight);
  };
  const auto take_staged = [&](const Unplaced& each) {
    const CardTensor staged = each.content.empty() ? nullptr : card.shelf.take(*model, each.content);
    if (!staged) return false;
    ++card.tally.found;
    keep(*each.weight, staged);
    return true;
  };
  // Staged weights are taken before any upload can evict them, but they too must leave room for scratch.
  card.make_room(0);
  std::erase_if(unplaced, take_staged);
  for (const Unplaced& each : unplaced) {
    if (!take_staged(each))  // Two weights of a model may be equal.
      keep(*each.weight, card.upload(*each.weight, each.content.empty() ? nullptr : &*model, each.content));
  }
}

const ft_tt::Tensor* weight_on_card(const Tensor& node, const Survey& survey) {
  const Tensor* const weight = weight_of(node, survey);
  const CardTensor* const placed = weight != nullptr ? weight->buffer->weight(*weight) : nullptr;
  return placed != nullptr ? placed->get() : nullptr;
}

Cache* cache_attended_by(const Tensor& node) {
  const std::optional<CacheView> view = CacheView::of(node);
  Cache* const cache = view ? cache_under(*node.sources[1]) : nullptr;
  return cache != nullptr && cache->halves() == view->halves && cache->head_size() == view->head_size
             ? cache
             : nullptr;
}

Cache* cache_under(const Tensor& tensor) {
  return tensor.buffer != nullptr ? tensor.buffer->cache_at(tensor.memory()) : nullptr;
}

}  // namespace fttt::plugin
