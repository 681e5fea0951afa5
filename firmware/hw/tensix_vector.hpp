// The vector unit's registers, and names for the common forms of its instructions.
// Source: tt-isa-documentation, BlackholeA0/TensixTile/TensixCoprocessor (LReg.md, and a page per
// instruction). Checked: ttsim. Not checked: silicon.
#pragma once

#include <stdint.h>

#include "firmware/hw/tensix_isa.hpp"

namespace fttt::hw::tensix::sfpu {

// A register has four rows of eight lanes. At Dst address A, which is even, lane l is in Dst row
// (A & ~3) + l / 8 and column 2 (l % 8) + (A / 2) % 2. So a group of four Dst rows holds two vectors.
inline constexpr uint32_t lanes = 32, row_lanes = 8, group_rows = lanes / row_lanes;

// Registers 0 to 7 are general. The others are constants, of which SFPCONFIG sets 11 to 14.
inline constexpr uint32_t registers = 16, general_registers = 8;
inline constexpr uint32_t zero = 9, one = 10, first_constant = 11, last_constant = 14, twice_lane = 15;
// As the D of any instruction but SFPCONFIG, these name a template of SFPLOADMACRO and not a register.
inline constexpr uint32_t first_template = 12;

// A kernel must begin with these two, in this order.
inline constexpr uint32_t enable_all_lanes = encode<Opcode::sfpencc>(0, 3, 10);
inline constexpr uint32_t clear_lane_config = encode<Opcode::sfpconfig>(15, 0, 1);

inline constexpr uint32_t nop = encode<Opcode::sfpnop>();

// Storing as fp32 turns denormals, and so small integers, into signed zeros. `mode` is an address mode of
// MVMUL.
inline constexpr uint32_t as_fp32 = 3, as_bits = 4;
constexpr uint32_t load(uint32_t to, uint32_t dst_address, uint32_t mode) {
  return encode<Opcode::sfpload>(to, dst_address, as_fp32, mode);
}
constexpr uint32_t store(uint32_t from, uint32_t dst_address, uint32_t mode, uint32_t as = as_fp32) {
  return encode<Opcode::sfpstore>(from, dst_address, as, mode);
}

// The formats of SFPLOADI. The last two keep the other half of each lane.
inline constexpr uint32_t from_bf16 = 0, from_fp16 = 1, from_unsigned = 2, from_signed = 4, high_half = 8,
                          low_half = 10;
constexpr uint32_t set_high(uint32_t to, uint32_t bits) {
  return encode<Opcode::sfploadi>(to, bits >> 16, from_bf16);
}
constexpr uint32_t set_low(uint32_t to, uint32_t bits) {
  return encode<Opcode::sfploadi>(to, bits, low_half);
}
// Copies register 0, whose lanes must be equal.
constexpr uint32_t set_constant(uint32_t to) { return encode<Opcode::sfpconfig>(to, 0, 0); }

inline constexpr uint32_t negate_product = 1, negate_addend = 2;
constexpr uint32_t multiply_add(uint32_t to, uint32_t left, uint32_t right, uint32_t addend,
                                uint32_t negate = 0) {
  return encode<Opcode::sfpmad>(to, left, right, addend, negate);
}

// Bits of SFPIADD's mod. Unless it keeps them, it leaves enabled the lanes whose sum is negative.
inline constexpr uint32_t add_immediate = 1, subtract_d = 2, keep_lanes = 4, invert_lanes = 8;
constexpr uint32_t add_integer(uint32_t to, uint32_t from, int32_t amount) {
  return encode<Opcode::sfpiadd>(to, from, amount, add_immediate | keep_lanes);
}

// Bits of SFPSHFT's mod. A negative distance shifts right.
inline constexpr uint32_t shift_by_immediate = 1, shift_signed = 2, shift_c = 4;
constexpr uint32_t shift_left(uint32_t to, uint32_t from, int32_t bits) {
  return encode<Opcode::sfpshft>(to, from, bits, shift_by_immediate | shift_c);
}

// Comparisons order sign and magnitude: -NaN < -infinity < -0 < +0 < infinity < NaN.
inline constexpr uint32_t swap_always = 0, swap_to_sort = 1;
constexpr uint32_t sort(uint32_t low, uint32_t high) {
  return encode<Opcode::sfpswap>(low, high, swap_to_sort);
}
// The mods of SFPLE and SFPGT. A disabled lane writes nothing, until enable_all_lanes.
inline constexpr uint32_t compare_to_lanes = 1, compare_to_d = 8;
constexpr uint32_t only_if_at_most(uint32_t left, uint32_t right) {
  return encode<Opcode::sfple>(left, right, compare_to_lanes);
}

// The mods of SFPSHFT2 that move each row's lanes up by one. The first lane gets the last, or zero.
inline constexpr uint32_t rotate_row = 3, shift_row = 4;
constexpr uint32_t rotate(uint32_t to, uint32_t from) {
  return encode<Opcode::sfpshft2>(to, from, rotate_row);
}
// Row j of register i changes places with row i of register j, among registers 0 to 3 and among 4 to 7.
inline constexpr uint32_t transpose = encode<Opcode::sfptransp>(0);

// Good to about seven bits.
constexpr uint32_t estimate_reciprocal(uint32_t to, uint32_t from) {
  return encode<Opcode::sfparecip>(to, from, 0);
}

}  // namespace fttt::hw::tensix::sfpu
