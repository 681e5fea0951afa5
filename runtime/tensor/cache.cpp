#include "runtime/tensor/cache.hpp"

#include <numeric>

#include "firmware/abi/cache.hpp"

namespace fttt {

Result<TensorShape> CacheLayout::shape_for(uint32_t slots, uint32_t heads, uint32_t head_size,
                                           uint32_t context) {
  if (slots == 0 || heads == 0 || context == 0)
    return fail(Errc::invalid, "a cache cannot have {} slots of {} positions with {} heads", slots, context,
                heads);
  if (head_size == 0 || head_size % tile::side != 0 || head_size > max_head_size) {
    return fail(Errc::unsupported, "a cache's head size is a multiple of {} up to {}, not {}", tile::side,
                max_head_size, head_size);
  }
  if (context > max_positions || heads > max_heads) {
    return fail(Errc::unsupported, "a cache has at most {} positions and {} heads, not {} and {}",
                max_positions, max_heads, context, heads);
  }
  const uint32_t positions =
      round_up(context, context <= abi::span_positions ? abi::page_positions : abi::span_positions);
  const uint64_t slot_rows = uint64_t{heads} * positions;
  if (slot_rows > UINT32_MAX / slots) {
    return fail(Errc::no_memory,
                "a cache of {} slots of {} positions, with {} heads, is larger than any card's DRAM", slots,
                context, heads);
  }
  return TensorShape{.kind = TensorShape::Kind::cache,
                     .format = tile::Format::bf16,
                     .rows = static_cast<uint32_t>(slots * slot_rows),
                     .columns = 2 * head_size,
                     .slots = slots,
                     .heads = heads};
}

CacheLayout::CacheLayout(const TensorShape& shape)
    : slots{shape.slots},
      heads{shape.heads},
      head_size{shape.columns / 2},
      positions{shape.rows / slots / heads},
      span_pages{std::min(positions, abi::span_positions) / abi::page_positions},
      spans{ceil_div(positions, abi::span_positions)} {}

uint32_t CacheLayout::rotation_spans(uint32_t banks) const { return std::lcm(spans, banks); }

}  // namespace fttt
