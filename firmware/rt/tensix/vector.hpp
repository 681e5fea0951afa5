// Giving words to the vector unit, from the math thread or the pack thread. The words come from the
// executable, and the thread's replay buffer repeats them. Rows count from the start of Dst.
#pragma once

#include "firmware/hw/tensix_vector.hpp"
#include "firmware/rt/tensix/common.hpp"

namespace fttt::tensix::vector {

// Four words are loaded at a time, so that they wait for L1 together. Words that are not being recorded need
// an issue() among them.
template <bool are_recorded>
[[gnu::always_inline]] inline void push_words(const uint32_t* words, uint32_t count) {
  for (; count >= 4; count -= 4, words += 4) {
    const uint32_t loaded[] = {words[0], words[1], words[2], words[3]};
    asm volatile("" ::"r"(loaded[0]), "r"(loaded[1]), "r"(loaded[2]), "r"(loaded[3]));
#pragma GCC unroll 4
    for (const uint32_t word : loaded) push(word);
    if (!are_recorded) issue<isa::nop>();
  }
  for (; count != 0; count--) push(*words++);
}

constexpr uint32_t select_row(uint32_t row) {
  return isa::setc16::encode(thread_config::math_dst_offset, row);
}

[[gnu::always_inline]] inline void run_once(uint32_t row, const uint32_t* words, uint32_t count) {
  if (count == 0) return;
  push(select_row(row));
  issue<isa::nop>();
  push_words<false>(words, count);
}

// Gives the instruction that plays them.
[[gnu::always_inline]] inline uint32_t record(uint32_t slot, const uint32_t* words, uint32_t count) {
  push(isa::replay::record(slot, count));
  push_words<true>(words, count);
  return isa::replay::play(slot, count);
}

// `count` is a multiple of four.
[[gnu::always_inline]] inline void replay(uint32_t play, uint32_t row, uint32_t count, uint32_t stride) {
  for (uint32_t select = select_row(row); count != 0; count -= 4) {
#pragma GCC unroll 4
    for (uint32_t turn = 0; turn < 4; turn++, select += stride) {
      push(select);
      push(play);
    }
    issue<isa::nop>();
  }
}

// A load waits neither for the matrix unit nor for a store.
template <uint32_t units>
[[gnu::always_inline]] inline void hold_for() {
  issue<isa::stallwait::encode(isa::stallwait::block_vector, units)>();
}

}  // namespace fttt::tensix::vector
