// TRISC1. A pass is one fidelity phase of one tile: each weight face against each block of eight rows.
//
// Address modes do all the counting and MVMUL itself gives the banks back, so the matrix unit sees nothing
// but MVMULs. They run in order, and take the thread's configuration as they are issued: none needs a stall.
#include "firmware/abi/vector.hpp"
#include "firmware/rt/tensix/common.hpp"

namespace fttt::tensix {
namespace {

// What an MVMUL moves on to. The marks of SrcB and Dst stay on the first block of the face.
enum MathMode : uint32_t {
  lower_block,
  lower_face,
  right_weight_face,
  next_k_half,
  next_phase,
  skip_phase,
  next_dst_tile,
  first_dst_tile,
};

static_assert(first_dst_tile == abi::vector::address_mode);

constexpr uint32_t by(const thread_config::Stepping& counter, uint32_t rows) {
  return counter.step.put(rows);
}
constexpr uint32_t mark_by(const thread_config::Stepping& counter, uint32_t rows) {
  return by(counter, rows) | counter.from_mark.mask();
}

using thread_config::dst;
using thread_config::src_a;
using thread_config::src_b;

constexpr uint32_t to_lower_face = 2 * isa::face_rows - isa::block_rows;
constexpr uint32_t rewind_sources = src_a.clear.mask() | src_b.clear.mask();
constexpr uint32_t to_left_dst_face = mark_by(dst, -isa::face_rows);

constexpr struct {
  uint16_t sources, dst;
} math_modes[thread_config::math_modes] = {
    {by(src_b, isa::block_rows), by(dst, isa::block_rows)},
    {by(src_b, to_lower_face), by(dst, to_lower_face)},
    {by(src_a, isa::face_rows) | mark_by(src_b, 0), mark_by(dst, isa::face_rows)},
    {by(src_a, isa::face_rows) | mark_by(src_b, isa::face_rows), to_left_dst_face},
    {rewind_sources, to_left_dst_face | thread_config::phase_step.put(1)},
    {rewind_sources, to_left_dst_face | thread_config::phase_step.put(2)},
    {rewind_sources, mark_by(dst, dst_tile_rows - isa::face_rows) | thread_config::phase_clear.mask()},
    {rewind_sources, dst.clear.mask() | thread_config::phase_clear.mask()},
};

constexpr Setting math_settings[] = {
    {config::format_overrides, 0},
    {config::alu, alu_word(Format::fp32)},
    {config::accumulate, 0},
    {config::dst_access, 0},
};

constexpr uint32_t count_of(Phases phases) {
  uint32_t count = 0;
  for (auto bits = static_cast<uint32_t>(phases); bits != 0; bits >>= 1) count += bits & 1;
  return count;
}

// As of this hart's last fence.
bool is_throttled() { return (*reinterpret_cast<volatile uint32_t*>(hw::tile::throttle_word) & 1) != 0; }

// Keeps the matrix unit idle for at least as long as one K tile of this product keeps it busy.
[[gnu::noinline, gnu::cold]] void rest(uint32_t columns, uint32_t rows, Phases phases) {
  for (uint32_t left = columns * count_of(phases) * (rows / isa::block_rows); left != 0; --left) {
#pragma GCC unroll 4
    for (uint32_t face = 0; face < faces_per_tile; ++face) issue<isa::nop>();
  }
}

}  // namespace

void Multiplier::init() {
  set_thread_config(thread_config::config_bank, 0);
  set_thread_config(thread_config::src_a_format_from_config, 0);
  set_thread_config(thread_config::src_b_format_from_config, 0);
  set_thread_config(thread_config::keep_banks, 0);
  for (uint32_t mode = 0; mode < thread_config::math_modes; ++mode) {
    set_thread_config(thread_config::math_src_mode + mode, math_modes[mode].sources);
    set_thread_config(thread_config::math_dst_mode + mode, math_modes[mode].dst);
    set_thread_config(thread_config::math_bias_mode + mode, 0);
  }
  set_config(math_settings);
  push(isa::setrwc::zero_all);
  rows_ = 0;
  init_vector_unit();
  finish();
}

// Records as many passes as fit. A pass divides the buffer's length, so a longer tile plays it twice.
void Multiplier::record(uint32_t rows, Phases phases) {
  const uint32_t blocks = rows / isa::block_rows;
  const uint32_t pass_words = faces_per_tile * blocks;
  const uint32_t tile_words = pass_words * count_of(phases);
  const uint32_t recorded = at_most(tile_words, isa::replay_slots);
  const uint32_t after_face[faces_per_tile] = {right_weight_face, next_k_half, right_weight_face,
                                               phases == Phases::p02 ? skip_phase : next_phase};
  push(isa::replay::record(0, recorded));
  for (uint32_t face = 0, left = recorded; left != 0; ++face, left -= blocks) {
    for (uint32_t block = 1; block < blocks; ++block) {
      push(isa::mvmul::encode(block % 2 == 1 ? lower_block : lower_face));
    }
    push(isa::mvmul::encode(after_face[face % faces_per_tile]));
  }

  // A tile's last MVMUL depends on the column, and is issued apart.
  const uint32_t played = tile_words - 1;
  play_ = isa::replay::play(0, at_most(played, isa::replay_slots));
  play_again_ = played > isa::replay_slots ? isa::replay::play(0, played - isa::replay_slots) : 0;
  rows_ = rows;
  phases_ = phases;
}

void Multiplier::clear(uint32_t half) { push(isa::zeroacc::half(half)); }

void Multiplier::multiply(uint32_t half, const Product& product) {
  const bool throttled = is_throttled();
  if (product.rows != rows_ || product.phases != phases_) record(product.rows, product.phases);
  const uint32_t play = play_, play_again = play_again_, columns = product.columns;
  uint32_t k_tiles = product.k_tiles;
  set_thread_config(thread_config::math_dst_offset, half * dst_half_rows);
  do {
    for (uint32_t left = columns;;) {
      push(play);
      if (play_again != 0) push(play_again);
      if (--left == 0) break;
      issue<isa::mvmul::encode(next_dst_tile, isa::release_src_a)>();
    }
    issue<isa::mvmul::encode(first_dst_tile, isa::release_src_a | isa::release_src_b)>();
    if (throttled) [[unlikely]]
      rest(columns, rows_, phases_);
  } while (--k_tiles != 0);
}

void Multiplier::finish() { FT_GUARD(drain()); }

}  // namespace fttt::tensix
