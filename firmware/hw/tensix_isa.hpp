// The coprocessor's sizes, and names for the forms of its instructions that libfttt uses.
// Source: tt-isa-documentation, TensixTile/TensixCoprocessor (a page per instruction).
// Checked: ttsim. Not checked: silicon.
#pragma once

#include <stdint.h>

#include "firmware/hw/tensix_table.hpp"

namespace fttt::hw::tensix {

inline constexpr uint32_t thread_count = 3;
inline constexpr uint32_t gpr_count = 64;
inline constexpr uint32_t replay_slots = 32;
inline constexpr uint32_t row_datums = 16;
inline constexpr uint32_t src_rows = 64;   // In each of the two banks of SrcA and of SrcB.
inline constexpr uint32_t dst_rows = 512;  // Of 32-bit datums.
inline constexpr uint32_t block_rows = 8;  // One MVMUL's share of SrcB and Dst.
inline constexpr uint32_t face_rows = 16;  // One MVMUL's share of SrcA.

enum class Format : uint32_t { fp32 = 0, bf16 = 5, bfp8 = 6, bfp4 = 7 };

inline constexpr uint32_t nop = encode<Opcode::nop>();

namespace replay {
constexpr uint32_t play(uint32_t first_slot, uint32_t words) {
  return encode<Opcode::replay>(first_slot, words, 0);
}
// The next `words` instructions are stored instead of being run.
constexpr uint32_t record(uint32_t first_slot, uint32_t words) {
  return encode<Opcode::replay>(first_slot, words, 1);
}
}  // namespace replay

namespace zeroacc {
constexpr uint32_t half(uint32_t index) { return encode<Opcode::zeroacc>(mode_half, 1, index); }
}  // namespace zeroacc

namespace mvmul {
constexpr uint32_t encode(uint32_t mode, uint32_t released = 0) {
  return tensix::encode<Opcode::mvmul>(0, mode, released);
}
}  // namespace mvmul

namespace setrwc {
inline constexpr uint32_t zero_all = encode<Opcode::setrwc>(1, 1, 1, 1, 0);
constexpr uint32_t release_bank(uint32_t src) { return encode<Opcode::setrwc>(0, 0, 0, 0, 1U << src); }
}  // namespace setrwc

namespace pacr {
constexpr uint32_t encode(uint32_t mode, uint32_t row_mask = 0) {
  return tensix::encode<Opcode::pacr>(mode, row_mask, 0);
}
}  // namespace pacr

namespace unpacr {
constexpr uint32_t encode(uint32_t index) {
  return tensix::encode<Opcode::unpacr>(index, 1, 1, 0, 0, 0, 0, 0);
}
// Waits for the unpacker's bank, and fills it with zeros.
constexpr uint32_t zero_bank(uint32_t index) { return tensix::encode<Opcode::unpacr_nop>(index, 1, 1, 0); }
}  // namespace unpacr

namespace setdmareg {
constexpr uint32_t encode(uint32_t gpr_half, uint32_t bits) {
  return tensix::encode<Opcode::setdmareg>(gpr_half, bits);
}
}  // namespace setdmareg

namespace adc {
constexpr uint32_t set(uint32_t unit_mask, Counter which, uint32_t to) {
  return encode<Opcode::setadc>(unit_mask, which, to);
}
constexpr uint32_t zero_xy(uint32_t unit_mask) { return encode<Opcode::setadcxy>(unit_mask, chosen.mask()); }
constexpr uint32_t zero_zw(uint32_t unit_mask) { return encode<Opcode::setadczw>(unit_mask, chosen.mask()); }
constexpr uint32_t set_datums(uint32_t unit_mask, uint32_t datums) {
  return encode<Opcode::setadcxx>(unit_mask, 0, datums - 1);
}
}  // namespace adc

namespace stallwait {
// Holds back the next instruction of a blocked class until this thread has nothing in the busy units.
constexpr uint32_t encode(uint32_t classes, uint32_t units) {
  return tensix::encode<Opcode::stallwait>(classes, units);
}
}  // namespace stallwait

namespace semaphore {
constexpr uint32_t init(uint32_t index, uint32_t to, uint32_t most) {
  return encode<Opcode::seminit>(1U << index, to, most);
}
}  // namespace semaphore

namespace wrcfg {
constexpr uint32_t encode(uint32_t index, uint32_t from_gpr) {
  return tensix::encode<Opcode::wrcfg>(index, from_gpr);
}
}  // namespace wrcfg

namespace setc16 {
constexpr uint32_t encode(uint32_t index, uint32_t to) { return tensix::encode<Opcode::setc16>(index, to); }
}  // namespace setc16

namespace cfgshiftmask {
constexpr uint32_t add(uint32_t index, uint32_t scratch_index) {
  return encode<Opcode::cfgshiftmask>(index, scratch_index, add_whole_word);
}
}  // namespace cfgshiftmask

}  // namespace fttt::hw::tensix
