// How tensors lie on a list of cards. A weight is cut by columns and a cache by heads, in proportion to the
// cards' banks. Every card has a copy of a dense tensor. Staged models depend on these rules, so they never
// change.
#pragma once

#include <span>
#include <vector>

#include "runtime/tensor/tensor.hpp"

namespace fttt {

// Card c has what lies from edges[c] up to edges[c + 1], which may be nothing. The first card always has
// something.
using Edges = std::vector<uint32_t>;

// The columns of a weight, in whole tiles, or the heads of a cache.
Edges edges_of(const TensorShape& shape, std::span<const uint32_t> banks);

// It has no tiles if the card holds nothing.
TensorShape part_of(const TensorShape& shape, std::span<const uint32_t> banks, uint32_t card);

// `parts` has one for each card. Those with no tiles have no DRAM.
Tensor join_parts(const TensorShape& shape, std::vector<Tensor> parts);

}  // namespace fttt
