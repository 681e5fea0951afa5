// Encodes the register that aims a window.
#pragma once

#include <array>

#include "runtime/backend/backend.hpp"

namespace fttt {

using TlbWords = std::array<uint32_t, hw::tlb::register_words>;

// A unicast on NoC 0. The static virtual channel stays off: it can crash the host.
constexpr TlbWords encode_tlb(const hw::tlb::Layout& layout, NocCoord tile, uint64_t base,
                              hw::tlb::Ordering ordering) {
  using Bits = unsigned __int128;
  const Bits bits = Bits{base >> layout.window_bits} | Bits{tile.x} << layout.x_end |
                    Bits{tile.y} << layout.y_end | Bits{static_cast<uint32_t>(ordering)} << layout.ordering;
  return {static_cast<uint32_t>(bits), static_cast<uint32_t>(bits >> 32), static_cast<uint32_t>(bits >> 64)};
}

}  // namespace fttt
