// Moves to the card the caches and weights that a graph uses, as far as they fit.
#pragma once

#include "integrations/ggml/core/survey.hpp"

namespace fttt::plugin {

// Caches come first, since a weight on the CPU costs less than a cache there. `model` is the one to which
// these weights are counted; if there is none yet, the first weight decides it.
void place(const Graph& graph, const Survey& survey, Card& card, std::optional<Shelf::Model>& model);

// Null unless the node is a product whose weight is on the card.
const ft_tt::Tensor* weight_on_card(const Tensor& node, const Survey& survey);

// Null unless the node is an attention whose keys and values are a cache on the card.
Cache* cache_attended_by(const Tensor& node);

// Null if none of the tensor is in a cache on the card.
Cache* cache_under(const Tensor& tensor);

}  // namespace fttt::plugin
