// Which nodes the card can compute, judged one at a time by their types and shapes.
#pragma once

#include "integrations/ggml/core/graph.hpp"

namespace fttt::plugin {

inline constexpr size_t tile_side = 32;

bool card_can_compute(const Tensor& node);

// Whether it can be the first source of a product on the card.
bool is_weight(const Tensor& tensor);

// The role of a leaf that is no input. Behind the RPC server only the name tells, since no buffer has a
// usage there.
Role role_of_leaf(std::string_view name, bool in_buffer_of_weights);

// The rows that a plan has for so many. Few counts occur, so few plans are compiled.
uint32_t plan_rows(size_t rows);

}  // namespace fttt::plugin
