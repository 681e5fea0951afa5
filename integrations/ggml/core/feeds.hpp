// What the host works out for each launch from ggml's positions, indices and masks.
#pragma once

#include "integrations/ggml/core/cache.hpp"
#include "integrations/ggml/core/segment.hpp"

namespace fttt::plugin {

// The cosines and sines of a rotary embedding, with a row for each token.
struct AnglesFeed {
  Value input;
  Rope rope;
  Layout positions;
  std::optional<Layout> divisors;
  size_t tokens, rows;  // Rows beyond the tokens start again at the first position.

  void operator()(Launch& launch) const;
};

// The rows that a GET_ROWS picks.
struct PickFeed {
  Value scalars;
  Layout indices;
  size_t table_rows;

  void operator()(Launch& launch) const;
};

// Where each row's keys and values go, in any number of caches that have the same cells.
struct AppendFeed {
  Value slots, lengths;
  Layout key_cells, value_cells;
  size_t positions, cells;  // Of a slot, and of all slots.
  std::vector<Cache*> caches{};

  void operator()(Launch& launch) const;
};

// How far each row attends. ggml's mask is sent only if it does more than to end each row somewhere, as with
// holes or with several sequences in one slot.
struct AttentionFeed {
  // Keys and values that stay in host memory, as [head size, positions, heads, slots], and the cache that
  // gets a copy of them for each launch.
  struct Copied {
    Layout keys, values;
    const ft_tt::Tensor* cache;
  };

  Value slots, lengths, mask_input;
  Value append_slots, append_lengths;  // These serve instead, if they turn out equal. They may be 0.
  std::optional<Layout> mask;
  size_t first_slot, sequences, tokens, positions;  // Tokens of each sequence, and the most that one sees.
  std::vector<Cache*> caches{};
  std::vector<Copied> copied{};

  void operator()(Launch& launch) const;

 private:
  const std::byte* mask_row(size_t row) const;
  bool find_lengths(std::span<uint32_t> found) const;
  void send_mask(Launch& launch, std::span<const uint32_t> found) const;
};

// Writes rows where a SET_ROWS puts them.
void store_rows(const float* values, const Layout& source, const Layout& indices, const Layout& target);

}  // namespace fttt::plugin
