// Loads, stores and fences for BAR memory. libc's memcpy may store a byte twice, which corrupts data there.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace fttt::mmio {

// Calls move.operator()<WIDTH>(offset) for ascending, disjoint pieces that are aligned to their width on the
// card's side. An aligned word is one piece.
template <size_t Widest, class Move>
[[gnu::always_inline]] inline void for_each_piece(uintptr_t address, size_t bytes, Move&& move) {
  constexpr size_t word = 4;
  size_t done = 0;
  for (; done < bytes && (address + done) % word != 0; ++done) move.template operator()<1>(done);
  for (; bytes - done >= word && (address + done) % Widest != 0; done += word)
    move.template operator()<word>(done);
  for (; bytes - done >= Widest; done += Widest) move.template operator()<Widest>(done);
  for (; bytes - done >= word; done += word) move.template operator()<word>(done);
  for (; done < bytes; ++done) move.template operator()<1>(done);
}

void store(std::byte* device, std::span<const std::byte> data);
void load(const std::byte* device, std::span<std::byte> out);

// This thread's earlier stores, write-combined ones too, leave the processor before any later access.
void fence();

// The processor's pause hint, for a spin loop.
void relax();

}  // namespace fttt::mmio
