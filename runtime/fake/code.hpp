// The instructions in a tile's L1, decoded when they first run. Changing one after that is a hazard.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace fttt::fake {

// clang-format off
enum class Opcode : uint8_t {
  undecoded, illegal, tensix, fence, csrrw, csrrs, csrrc,
  constant, jal, jalr, beq, bne, blt, bge, bltu, bgeu,
  lb, lh, lw, lbu, lhu, sb, sh, sw,
  add, sub, sll, slt, sltu, bit_xor, srl, sra, bit_or, bit_and,
  mul, mulh, mulhsu, mulhu, div, divu, rem, remu,
};
// clang-format on

// An arithmetic instruction's second operand is rs2 plus the immediate, one of which is zero. Unused sources
// are x0. Targets of jal and of branches are absolute.
struct Instruction {
  static constexpr uint8_t discard = 32;  // What rd is in place of x0.

  Opcode opcode = Opcode::undecoded;
  uint8_t rd = 0;  // A branch keeps its predictor here: 1 if it was last taken.
  uint8_t rs1 = 0, rs2 = 0;
  uint32_t immediate = 0;
};

Instruction decode(uint32_t word, uint32_t pc);

class Code {
 public:
  explicit Code(std::span<const uint32_t> l1) : l1_{l1} {}

  // Indexed by pc / 4. The last is never decoded, so running off the end needs no check.
  std::span<Instruction> instructions() { return instructions_; }
  // Decodes the word at `pc`, which lies in L1. It may move instructions().
  void fetch(uint32_t pc);
  void forget();

  bool may_hold(uint32_t address) const { return address < words_.size() * sizeof(uint32_t); }
  // The address of a decoded instruction in this range that L1 no longer holds.
  std::optional<uint32_t> find_stale(uint32_t address, uint32_t bytes) const;

 private:
  std::span<const uint32_t> l1_;
  std::vector<Instruction> instructions_{1};
  std::vector<uint32_t> words_;
};

}  // namespace fttt::fake
