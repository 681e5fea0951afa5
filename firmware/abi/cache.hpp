// How attention cuts up a cache. runtime/tensor/cache.hpp describes the layout.
//
// A page is 32 positions of one head. A block of pages gives as many scores as a half of Dst can sum. One
// member attends to a whole span of blocks, and the spans' results are merged in order. These sizes set the
// order of sums, and so the bits.
#pragma once

#include <stdint.h>

namespace fttt::abi {

inline constexpr uint32_t page_positions = 32;
inline constexpr uint32_t block_pages = 4, block_positions = block_pages * page_positions;
inline constexpr uint32_t span_blocks = 4, span_positions = span_blocks * block_positions;

struct CacheRecord {
  uint16_t slots, lengths;  // The first of the scalars that give these for each row.
  uint16_t heads, spans;    // Spans of one head in one slot.
  uint8_t span_pages;       // Fewer than usual if there is only one span.
  uint8_t head_tiles;

  constexpr uint32_t page_tiles() const { return 2 * head_tiles; }
  constexpr uint32_t first_span(uint32_t slot, uint32_t head) const { return (slot * heads + head) * spans; }
  constexpr uint32_t first_tile(uint32_t span) const { return span * span_pages * page_tiles(); }
};

}  // namespace fttt::abi
