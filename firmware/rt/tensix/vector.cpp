// TRISC1's use of the vector unit. The words come from the executable, and the replay buffer repeats them.
#include "firmware/abi/vector.hpp"

#include "firmware/rt/tensix/common.hpp"

namespace fttt::tensix {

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
    for (uint32_t index = 0; index != recorded; index++) push(words[index]);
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
    for (uint32_t index = recorded; index != word_count; index++) {
      push(words[index]);
      issue<isa::nop>();
    }
  }
}

}  // namespace fttt::tensix
