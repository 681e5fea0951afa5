// The table of Tensix instructions. Opcodes, the encoder, the decoder and mnemonics are all made from it.
// Source: tt-isa-documentation, TensixTile/TensixCoprocessor. Checked: ttsim. Not checked: silicon.
#pragma once

#include <stdint.h>

#include "firmware/hw/tensix_fields.hpp"

// Name, mnemonic, opcode, kind, and the operands in the order in which encode() takes them.
// clang-format off
#define FT_TENSIX_INSTRUCTIONS(ROW) \
  ROW(nop, "NOP", 0x02, none) \
  ROW(replay, "REPLAY", 0x04, none, replay::first, replay::count, replay::load) \
  ROW(zeroacc, "ZEROACC", 0x10, matrix, zeroacc::mode, zeroacc::dst_32_bit, zeroacc::which) \
  ROW(mvmul, "MVMUL", 0x26, matrix, mvmul::dst_row, mvmul::address_mode, release) \
  ROW(setrwc, "SETRWC", 0x37, matrix, setrwc::src_a, setrwc::src_b, setrwc::dst, setrwc::phase, release) \
  ROW(pacr, "PACR", 0x41, pack, pacr::address_mode, pacr::rows, pacr::last) \
  ROW(unpacr, "UNPACR", 0x42, unpack, unpacr::unpacker, unpacr::last, unpacr::multi_context, unpacr::hand_over, \
      unpacr::input_y_step, unpacr::input_z_step, unpacr::output_y_step, unpacr::output_z_step) \
  ROW(unpacr_nop, "UNPACR_NOP", 0x43, unpack, unpacr::unpacker, unpacr::wait_for_bank, unpacr::write_zeros, \
      unpacr::hand_over_zeros) \
  ROW(setdmareg, "SETDMAREG", 0x45, scalar, setdmareg::half, setdmareg::value) \
  ROW(setadc, "SETADC", 0x50, counters, adc::units, adc::counter, adc::value) \
  ROW(setadcxy, "SETADCXY", 0x51, counters, adc::units, adc::chosen) \
  ROW(setadczw, "SETADCZW", 0x54, counters, adc::units, adc::chosen) \
  ROW(setadcxx, "SETADCXX", 0x5E, counters, adc::units, adc::first_datum, adc::last_datum) \
  ROW(sfpload, "SFPLOAD", 0x70, vector, sfpu::moved, sfpu::address, sfpu::format, sfpu::address_mode) \
  ROW(sfploadi, "SFPLOADI", 0x71, vector, sfpu::moved, sfpu::value, sfpu::format) \
  ROW(sfpstore, "SFPSTORE", 0x72, vector, sfpu::moved, sfpu::address, sfpu::format, sfpu::address_mode) \
  ROW(sfpmuli, "SFPMULI", 0x74, vector, sfpu::d, sfpu::imm16, sfpu::mod) \
  ROW(sfpaddi, "SFPADDI", 0x75, vector, sfpu::d, sfpu::imm16, sfpu::mod) \
  ROW(sfpdivp2, "SFPDIVP2", 0x76, vector, sfpu::d, sfpu::c, sfpu::imm12, sfpu::mod) \
  ROW(sfpexexp, "SFPEXEXP", 0x77, vector, sfpu::d, sfpu::c, sfpu::mod) \
  ROW(sfpexman, "SFPEXMAN", 0x78, vector, sfpu::d, sfpu::c, sfpu::mod) \
  ROW(sfpiadd, "SFPIADD", 0x79, vector, sfpu::d, sfpu::c, sfpu::imm12, sfpu::mod) \
  ROW(sfpshft, "SFPSHFT", 0x7A, vector, sfpu::d, sfpu::c, sfpu::imm12, sfpu::mod) \
  ROW(sfpsetcc, "SFPSETCC", 0x7B, vector, sfpu::d, sfpu::c, sfpu::mod) \
  ROW(sfpmov, "SFPMOV", 0x7C, vector, sfpu::d, sfpu::c, sfpu::mod) \
  ROW(sfpabs, "SFPABS", 0x7D, vector, sfpu::d, sfpu::c, sfpu::mod) \
  ROW(sfpand, "SFPAND", 0x7E, vector, sfpu::d, sfpu::b, sfpu::c, sfpu::mod) \
  ROW(sfpor, "SFPOR", 0x7F, vector, sfpu::d, sfpu::b, sfpu::c, sfpu::mod) \
  ROW(sfpnot, "SFPNOT", 0x80, vector, sfpu::d, sfpu::c) \
  ROW(sfplz, "SFPLZ", 0x81, vector, sfpu::d, sfpu::c, sfpu::mod) \
  ROW(sfpsetexp, "SFPSETEXP", 0x82, vector, sfpu::d, sfpu::c, sfpu::imm12, sfpu::mod) \
  ROW(sfpmad, "SFPMAD", 0x84, vector, sfpu::d, sfpu::a, sfpu::b, sfpu::c, sfpu::mod) \
  ROW(sfpadd, "SFPADD", 0x85, vector, sfpu::d, sfpu::a, sfpu::b, sfpu::c, sfpu::mod) \
  ROW(sfpmul, "SFPMUL", 0x86, vector, sfpu::d, sfpu::a, sfpu::b, sfpu::c, sfpu::mod) \
  ROW(sfpsetsgn, "SFPSETSGN", 0x89, vector, sfpu::d, sfpu::c, sfpu::imm12, sfpu::mod) \
  ROW(sfpencc, "SFPENCC", 0x8A, vector, sfpu::d, sfpu::imm12, sfpu::mod) \
  ROW(sfptransp, "SFPTRANSP", 0x8C, vector, sfpu::d) \
  ROW(sfpxor, "SFPXOR", 0x8D, vector, sfpu::d, sfpu::c) \
  ROW(sfpnop, "SFPNOP", 0x8F, vector) \
  ROW(sfpcast, "SFPCAST", 0x90, vector, sfpu::d, sfpu::c, sfpu::mod) \
  ROW(sfpconfig, "SFPCONFIG", 0x91, vector, sfpu::d, sfpu::imm16, sfpu::mod) \
  ROW(sfpswap, "SFPSWAP", 0x92, vector, sfpu::d, sfpu::c, sfpu::mod) \
  ROW(sfpshft2, "SFPSHFT2", 0x94, vector, sfpu::d, sfpu::c, sfpu::mod) \
  ROW(sfple, "SFPLE", 0x96, vector, sfpu::d, sfpu::c, sfpu::mod) \
  ROW(sfpgt, "SFPGT", 0x97, vector, sfpu::d, sfpu::c, sfpu::mod) \
  ROW(sfpmul24, "SFPMUL24", 0x98, vector, sfpu::d, sfpu::a, sfpu::b, sfpu::c, sfpu::mod) \
  ROW(sfparecip, "SFPARECIP", 0x99, vector, sfpu::d, sfpu::c, sfpu::mod) \
  ROW(stallwait, "STALLWAIT", 0xA2, wait, stallwait::blocked, stallwait::busy) \
  ROW(seminit, "SEMINIT", 0xA3, sync, semaphore::chosen, semaphore::value, semaphore::maximum) \
  ROW(semwait, "SEMWAIT", 0xA6, wait, stallwait::blocked, semaphore::chosen, semaphore::while_zero, \
      semaphore::while_full) \
  ROW(wrcfg, "WRCFG", 0xB0, config, wrcfg::word, wrcfg::gpr) \
  ROW(setc16, "SETC16", 0xB2, config, setc16::word, setc16::value) \
  ROW(cfgshiftmask, "CFGSHIFTMASK", 0xB8, config, cfgshiftmask::word, cfgshiftmask::scratch, \
      cfgshiftmask::operation)
// clang-format on

namespace fttt::hw::tensix {

enum class Opcode : uint32_t {
#define FT_ROW(name, mnemonic, number, ...) name = (number),
  FT_TENSIX_INSTRUCTIONS(FT_ROW)
#undef FT_ROW
};

// Each value is the bits of a wait's block mask that hold such an instruction back (STALLWAIT.md).
enum class Kind : uint32_t {
  none = 0,
  counters = stallwait::block_dma,
  scalar = stallwait::block_dma | stallwait::block_scalar,
  unpack = stallwait::block_dma | stallwait::block_unpackers,
  pack = stallwait::block_dma | stallwait::block_packer,
  matrix = stallwait::block_matrix,
  vector = stallwait::block_vector,
  config = stallwait::block_config,
  sync = stallwait::block_sync,
  wait = stallwait::blocked.get(~0U),
};

template <Bits... fields>
struct Fields {
  static constexpr uint32_t mask = (fields.mask() | ... | 0U);

  template <class... Values>
  static constexpr uint32_t put(Values... values) {
    return (fields.put(values) | ... | 0U);
  }
};

template <Opcode>
struct OperandsOf;
#define FT_ROW(name, mnemonic, number, kind, ...) \
  template <>                                     \
  struct OperandsOf<Opcode::name> : Fields<__VA_ARGS__> {};
FT_TENSIX_INSTRUCTIONS(FT_ROW)
#undef FT_ROW

constexpr uint32_t bare(Opcode code) { return opcode.put(static_cast<uint32_t>(code)); }
constexpr Opcode opcode_of(uint32_t word) { return static_cast<Opcode>(opcode.get(word)); }

// It takes one value for each operand in the instruction's row.
template <Opcode code, class... Values>
constexpr uint32_t encode(Values... values) {
  return bare(code) | OperandsOf<code>::put(values...);
}

// A word's row of the table. Its operands are read with the fields that the row names.
struct Decoded {
  bool known = false;
  const char* mnemonic = "unknown instruction";
  Kind kind = Kind::none;
  uint32_t operand_bits = 0;
};

constexpr Decoded decode(uint32_t word) {
  switch (opcode_of(word)) {
#define FT_ROW(name, mnemonic, number, kind, ...) \
  case Opcode::name:                              \
    return {true, mnemonic, Kind::kind, OperandsOf<Opcode::name>::mask};
    FT_TENSIX_INSTRUCTIONS(FT_ROW)
#undef FT_ROW
  }
  return {};
}

}  // namespace fttt::hw::tensix
