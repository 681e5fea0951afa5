// TRISC1's use of the vector unit. The words come from the executable, and the replay buffer repeats them.
#include "firmware/abi/vector.hpp"

#include "firmware/rt/tensix/common.hpp"

namespace fttt::tensix {
namespace {

// Four words are loaded at a time, so that they wait for L1 together.
template <bool spaced>
void push_words(const uint32_t* words, uint32_t count) {
  const auto push_one = [](uint32_t word) {
    push(word);
    if (spaced) issue<isa::nop>();
  };
  for (; count >= 4; count -= 4, words += 4) {
    const uint32_t loaded[] = {words[0], words[1], words[2], words[3]};
    asm volatile("" ::"r"(loaded[0]), "r"(loaded[1]), "r"(loaded[2]), "r"(loaded[3]));
#pragma GCC unroll 4
    for (const uint32_t word : loaded) push_one(word);
  }
  for (; count != 0; count--) push_one(*words++);
}

}  // namespace

void Multiplier::init_vector_unit() {
  issue<isa::sfpu::enable_all_lanes>();
  issue<isa::sfpu::clear_lane_config>();
  issue<isa::sfpu::nop>();
  uint32_t target = isa::sfpu::first_constant;
  for (const float constant : abi::vector::constants) {
    set_lanes(0, __builtin_bit_cast(uint32_t, constant));
    push(isa::sfpu::set_constant(target++));
    issue<isa::sfpu::nop>();
  }
}

void Multiplier::set_lanes(uint32_t target, uint32_t bits) {
  push(isa::sfpu::set_high(target, bits));
  push(isa::sfpu::set_low(target, bits));
  issue<isa::nop>();
}

void Multiplier::run(uint32_t half, const Pass& pass) {
  namespace stallwait = isa::stallwait;
  const uint32_t* const words = pass.words;
  const uint32_t word_count = pass.word_count, stride = pass.stride;
  uint32_t count = pass.count;
  const uint32_t recorded = count > 1 ? at_most(word_count, isa::replay_slots) : 0;
  if (recorded != 0) {
    rows_ = 0;  // The multiply must record its own words again.
    push(isa::replay::record(0, recorded));
    push_words<false>(words, recorded);
  }
  // A load waits neither for the matrix unit nor for a store.
  FT_GUARD(issue<stallwait::encode(stallwait::block_vector, stallwait::matrix | stallwait::vector)>());
  const uint32_t play = recorded != 0 ? isa::replay::play(0, recorded) : isa::nop;
  uint32_t select_row =
      isa::setc16::encode(thread_config::math_dst_offset, half * dst_half_rows + pass.first_row);
  for (; count != 0; count--, select_row += stride) {
    push(select_row);
    issue<isa::nop>();
    push(play);
    if (recorded != word_count) push_words<true>(words + recorded, word_count - recorded);
  }
}

}  // namespace fttt::tensix
