// Source: The RISC-V Instruction Set Manual, volume I, "RV32/64G Instruction Set Listings".
#include "runtime/fake/code.hpp"

#include <algorithm>
#include <bit>

#include "firmware/hw/tile.hpp"

namespace fttt::fake {
namespace {

enum Major : uint32_t {
  major_load = 0x03,
  major_immediate = 0x13,
  major_auipc = 0x17,
  major_store = 0x23,
  major_register = 0x33,
  major_lui = 0x37,
  major_branch = 0x63,
  major_jalr = 0x67,
  major_jal = 0x6F,
  major_system = 0x73,
};

constexpr uint32_t plain_fence = 0x0FF0'000F;  // The vendor's simulator takes no other.
constexpr uint32_t funct7_multiply = 0x01;
constexpr uint32_t funct7_alternate = 0x20;

struct Fields {
  uint32_t word;

  uint32_t bits(uint32_t first, uint32_t count) const { return word >> first & ((1U << count) - 1); }
  uint32_t sign_from(uint32_t bit) const { return word >> 31 != 0 ? ~0U << bit : 0; }

  uint8_t rd() const { return bits(7, 5) != 0 ? bits(7, 5) : Instruction::discard; }
  uint8_t rs1() const { return bits(15, 5); }
  uint8_t rs2() const { return bits(20, 5); }
  uint32_t funct3() const { return bits(12, 3); }
  uint32_t funct7() const { return bits(25, 7); }
  uint32_t i_immediate() const { return sign_from(11) | bits(20, 11); }
  uint32_t s_immediate() const { return sign_from(11) | bits(25, 6) << 5 | bits(7, 5); }
  uint32_t b_immediate() const {
    return sign_from(12) | bits(7, 1) << 11 | bits(25, 6) << 5 | bits(8, 4) << 1;
  }
  uint32_t u_immediate() const { return bits(12, 20) << 12; }
  uint32_t j_immediate() const {
    return sign_from(20) | bits(12, 8) << 12 | bits(20, 1) << 11 | bits(21, 10) << 1;
  }
};

Opcode arithmetic_opcode(uint32_t funct3, uint32_t funct7) {
  using enum Opcode;
  constexpr Opcode plain[] = {add, sll, slt, sltu, bit_xor, srl, bit_or, bit_and};
  constexpr Opcode alternate[] = {sub, illegal, illegal, illegal, illegal, sra, illegal, illegal};
  if (funct7 == 0) return plain[funct3];
  return funct7 == funct7_alternate ? alternate[funct3] : illegal;
}

Instruction decode_immediate(Fields fields) {
  const bool shift = fields.funct3() % 4 == 1;
  return {arithmetic_opcode(fields.funct3(), shift ? fields.funct7() : 0), fields.rd(), fields.rs1(), 0,
          fields.i_immediate()};
}

// Only the configuration CSR is modelled. The forms with an immediate put it where arithmetic does.
Instruction decode_system(Fields fields) {
  using enum Opcode;
  constexpr Opcode accesses[] = {illegal, csrrw, csrrs, csrrc};
  if (fields.bits(20, 12) != hw::tile::csr_config) return {illegal};
  const Opcode opcode = accesses[fields.funct3() % 4];
  if (fields.funct3() >= 4) return {opcode, fields.rd(), 0, 0, fields.rs1()};
  return {opcode, fields.rd(), 0, fields.rs1(), 0};
}

}  // namespace

Instruction decode(uint32_t word, uint32_t pc) {
  using enum Opcode;
  constexpr Opcode branches[] = {beq, bne, illegal, illegal, blt, bge, bltu, bgeu};
  constexpr Opcode loads[] = {lb, lh, lw, illegal, lbu, lhu, illegal, illegal};
  constexpr Opcode stores[] = {sb, sh, sw, illegal, illegal, illegal, illegal, illegal};
  constexpr Opcode multiplies[] = {mul, mulh, mulhsu, mulhu, div, divu, rem, remu};
  if (word % 4 != 3) return {.opcode = tensix, .immediate = std::rotr(word, 2)};
  if (word == plain_fence) return {fence};

  const Fields fields{word};
  const uint32_t funct3 = fields.funct3();
  switch (fields.bits(0, 7)) {
    case major_lui:
      return {constant, fields.rd(), 0, 0, fields.u_immediate()};
    case major_auipc:
      return {constant, fields.rd(), 0, 0, pc + fields.u_immediate()};
    case major_jal:
      return {jal, fields.rd(), 0, 0, pc + fields.j_immediate()};
    case major_jalr:
      return {funct3 == 0 ? jalr : illegal, fields.rd(), fields.rs1(), 0, fields.i_immediate()};
    case major_branch: {
      const uint8_t backward_is_taken = fields.sign_from(0) != 0 ? 1 : 0;
      return {branches[funct3], backward_is_taken, fields.rs1(), fields.rs2(), pc + fields.b_immediate()};
    }
    case major_load:
      return {loads[funct3], fields.rd(), fields.rs1(), 0, fields.i_immediate()};
    case major_store:
      return {stores[funct3], 0, fields.rs1(), fields.rs2(), fields.s_immediate()};
    case major_immediate:
      return decode_immediate(fields);
    case major_register:
      return {fields.funct7() == funct7_multiply ? multiplies[funct3]
                                                 : arithmetic_opcode(funct3, fields.funct7()),
              fields.rd(), fields.rs1(), fields.rs2(), 0};
    case major_system:
      return decode_system(fields);
    default:
      return {illegal};
  }
}

void Code::fetch(uint32_t pc) {
  const uint32_t index = pc / sizeof(uint32_t);
  if (index >= words_.size()) {
    words_.resize(index + 1);
    instructions_.resize(index + 2);
  }
  words_[index] = l1_[index];
  instructions_[index] = decode(l1_[index], pc);
}

void Code::forget() { std::fill(instructions_.begin(), instructions_.end(), Instruction{}); }

std::optional<uint32_t> Code::find_stale(uint32_t address, uint32_t bytes) const {
  const size_t end = std::min<size_t>(words_.size(), (address + bytes + 3) / sizeof(uint32_t));
  for (size_t index = address / sizeof(uint32_t); index < end; ++index) {
    if (instructions_[index].opcode != Opcode::undecoded && words_[index] != l1_[index]) {
      return index * sizeof(uint32_t);
    }
  }
  return std::nullopt;
}

}  // namespace fttt::fake
