// What an artifact's tensor becomes on the card, and how its bytes get there.
#pragma once

#include <span>

#include "loader/artifact/entry.hpp"
#include "runtime/tensor/tensor.hpp"

namespace fttt::stage {

struct Recipe {
  // The numbers go into stored source hashes.
  enum class Step : uint32_t { copy = 0, widen = 1, to_bf16 = 2, row = 3, broadcast_rows = 4 };

  Step step = Step::copy;
  tile::Format source_format = tile::Format::fp32;
  tile::Layout source_layout = tile::Layout::source;
  TensorShape shape;

  // The bytes of the payload that make one tile on the card. A vector's last may be fewer.
  uint32_t source_tile_bytes() const;

  // The seed of the source hash, so that equal payloads which become different tiles get different hashes. It
  // is 0 for a plain copy, whose source and content hashes are therefore equal.
  uint64_t hash_seed() const;

  // The card's tiles for a piece of the payload: `source` itself, or the start of `scratch`.
  std::span<const std::byte> apply(std::span<const std::byte> source, std::span<std::byte> scratch) const;
};

Result<Recipe> recipe_for(const fttw::Entry& entry, bool broadcast_norms);

}  // namespace fttt::stage
