// A cache of keys and values, and how it lies in DRAM.
//
// It has a slot for each sequence. As a matrix it has a row for each slot, head and position, in that order,
// which holds the key and then the value. A tile row is a page. A key's tiles have their faces 1 and 2
// swapped, so that transposing each face transposes the tile. The pages of one span lie together in one bank.
#pragma once

#include "runtime/base/result.hpp"
#include "runtime/tensor/tensor.hpp"

namespace fttt {

struct CacheLayout {
  static constexpr uint32_t max_positions = 1U << 21, max_heads = 1024, max_head_size = 256;

  // With room for at least `context` positions in each slot. The head's size is a multiple of 32.
  static Result<TensorShape> shape_for(uint32_t slots, uint32_t heads, uint32_t head_size, uint32_t context);

  explicit CacheLayout(const TensorShape& shape);

  uint32_t head_tiles() const { return head_size / tile::side; }
  uint32_t page_tiles() const { return 2 * head_tiles(); }
  uint32_t span_tiles() const { return span_pages * page_tiles(); }
  // Spans go to the banks in turn. After this many spans, the rotation shifts by one bank. Otherwise every
  // head's first span could fall in the same bank.
  uint32_t rotation_spans(uint32_t banks) const;

  uint32_t slots, heads, head_size, positions;
  uint32_t span_pages, spans;  // Of one head in one slot.
};

}  // namespace fttt
