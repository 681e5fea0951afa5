// The drivers' use of the vector unit.
#include "firmware/rt/tensix/vector.hpp"

namespace fttt::tensix {
namespace {

// `wait` comes between recording the words and running any.
template <class Wait>
[[gnu::always_inline]] inline void run_pass(uint32_t half, const Pass& pass, Wait wait) {
  const uint32_t* const words = pass.words + pass.words_before;
  const uint32_t word_count = pass.word_count, stride = pass.stride, count = pass.count;
  const uint32_t first_row = half * dst_half_rows + pass.first_row;
  const uint32_t recorded = count > 1 ? at_most(word_count, isa::replay_slots) : 0;
  const uint32_t play = recorded != 0 ? vector::record(0, words, recorded) : isa::nop;
  wait();
  vector::run_once(first_row, pass.words, pass.words_before);
  uint32_t done = recorded == word_count ? count / 4 * 4 : 0;
  vector::replay(play, first_row, done, stride);
  for (; done != count; done++) {
    push(vector::select_row(first_row + done * stride));
    push(play);
    issue<isa::nop>();
    vector::push_words<false>(words + recorded, word_count - recorded);
  }
  vector::run_once(first_row, words + word_count, pass.words_after);
}

}  // namespace

void Multiplier::init_vector_unit() {
  issue<isa::sfpu::enable_all_lanes>();
  issue<isa::sfpu::clear_lane_config>();
  issue<isa::sfpu::nop>();
}

void Multiplier::set_lanes(uint32_t target, uint32_t bits) {
  push(isa::sfpu::set_high(target, bits));
  push(isa::sfpu::set_low(target, bits));
  issue<isa::nop>();
}

void Multiplier::run(uint32_t half, const Pass& pass) {
  if (pass.count > 1) lend_replay_buffer();
  run_pass(half, pass, [] { FT_GUARD(vector::hold_for<isa::stallwait::matrix | isa::stallwait::vector>()); });
}

void Packer::run(uint32_t half, const Pass& pass) {
  run_pass(half, pass, [] {});
}

}  // namespace fttt::tensix
