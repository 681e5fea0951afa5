// How a TRISC reaches its Tensix thread.
#pragma once

#include <stdint.h>

#include "firmware/hw/tile.hpp"

namespace fttt::tensix {

// Queues a computed instruction. It is never fused with a neighbour, so it may be recorded.
[[gnu::always_inline]] inline void push(uint32_t word) {
  *reinterpret_cast<volatile uint32_t*>(hw::tile::tensix_push) = word;
}

// Queues a constant instruction from the RISC-V instruction stream. ttsim holds the hart back on a full
// queue only here, so every long loop needs one.
template <uint32_t word>
[[gnu::always_inline]] inline void issue() {
  asm volatile(".word %0" : : "i"(word << 2 | word >> 30));
}

// Returns once all that this thread was given has finished. The store keeps the load behind earlier pushes,
// and using the result keeps later instructions behind the load (BabyRISCV/ManualTTSync.md).
[[gnu::always_inline]] inline void drain() {
  uint32_t ignored = 0;
  asm volatile("sw zero, 0(%1)\n lw %0, 0(%1)\n andi %0, %0, 0"
               : "=&r"(ignored)
               : "r"(hw::tile::tensix_done)
               : "memory");
}

}  // namespace fttt::tensix
