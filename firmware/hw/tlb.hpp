// The host's windows onto the NoC, and the 96-bit register that aims each.
// Source: tt-isa-documentation, BlackholeA0/PCIExpressTile; tt-kmd, blackhole.c.
// Checked: ttsim, except the stride register. Not checked: silicon.
#pragma once

#include <stdint.h>

namespace fttt::hw::tlb {

// The first bit of each field. The address, divided by the window's size, starts at bit 0.
struct Layout {
  uint32_t window_bits;
  uint32_t x_end, y_end;  // Six bits each. A unicast uses only this corner.
  uint32_t x_start, y_start;
  uint32_t noc, multicast;
  uint32_t ordering;  // Two bits.
  uint32_t linked, static_vc;
};

inline constexpr Layout small{21, 43, 49, 55, 61, 67, 69, 70, 72, 73};  // In BAR0, from its start.
inline constexpr Layout large{32, 32, 38, 44, 50, 56, 58, 59, 61, 62};  // In BAR4.
inline constexpr uint64_t small_bytes = 1ULL << small.window_bits;
inline constexpr uint64_t large_bytes = 1ULL << large.window_bits;
inline constexpr uint32_t small_count = 202;
inline constexpr uint32_t large_count = 8;      // Numbered after the small ones.
inline constexpr uint32_t kernel_window = 201;  // tt-kmd keeps it for itself.

// Relaxed: a read waits for earlier writes, but writes may pass each other. Posted: reads may pass too.
enum class Ordering : uint32_t { relaxed, strict, posted };

inline constexpr uint32_t register_words = 3;
inline constexpr uint32_t registers = 0x1FC0'0000;  // In BAR0. Write-only on ttsim.
constexpr uint32_t register_of(uint32_t window) { return registers + window * register_words * 4; }

// These windows also have a strided-multicast register, in which a leftover value hangs the NoC.
inline constexpr uint32_t strided_count = 32;

}  // namespace fttt::hw::tlb
