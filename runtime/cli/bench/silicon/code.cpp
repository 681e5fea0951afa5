#include "runtime/cli/bench/silicon/code.hpp"

#include <bit>

#include "firmware/hw/tile.hpp"

namespace fttt::bench::in_core {
namespace {

constexpr int32_t instruction_bytes = 4;

uint32_t bits_of(int32_t value, uint32_t first, uint32_t count) {
  return static_cast<uint32_t>(value) >> first & ((1U << count) - 1);
}

// `operation` has the instruction's opcode and function bits in their places.
Code with_immediate(uint32_t operation, Register to, Register from, int32_t immediate) {
  return {{operation | to << 7 | from << 15 | bits_of(immediate, 0, 12) << 20}};
}

Code with_registers(uint32_t operation, Register to, Register left, Register right) {
  return {{operation | to << 7 | left << 15 | right << 20}};
}

Code branch(uint32_t operation, Register left, Register right, int32_t distance) {
  const int32_t bytes = distance * instruction_bytes;
  return {{operation | bits_of(bytes, 11, 1) << 7 | bits_of(bytes, 1, 4) << 8 | left << 15 | right << 20 |
           bits_of(bytes, 5, 6) << 25 | bits_of(bytes, 12, 1) << 31}};
}

// A value is the sum of these two, of which the lower fits a signed immediate.
uint32_t upper_part(uint32_t value) { return (value + 0x800) & ~0xFFFU; }
int32_t lower_part(uint32_t value) { return static_cast<int32_t>(value - upper_part(value)); }

Code lui(Register to, uint32_t value) { return {{0x37 | to << 7 | upper_part(value)}}; }

}  // namespace

Code addi(Register to, Register from, int32_t amount) { return with_immediate(0x13, to, from, amount); }
Code mul(Register to, Register left, Register right) { return with_registers(0x0200'0033, to, left, right); }
Code divu(Register to, Register dividend, Register divisor) {
  return with_registers(0x0200'5033, to, dividend, divisor);
}
Code lw(Register to, Register base, int32_t offset) { return with_immediate(0x2003, to, base, offset); }
Code sw(Register from, Register base, int32_t offset) {
  return {{0x2023 | bits_of(offset, 0, 5) << 7 | base << 15 | from << 20 | bits_of(offset, 5, 7) << 25}};
}
Code beq(Register left, Register right, int32_t distance) { return branch(0x63, left, right, distance); }
Code bne(Register left, Register right, int32_t distance) { return branch(0x1063, left, right, distance); }
Code jal(Register to, int32_t distance) {
  const int32_t bytes = distance * instruction_bytes;
  return {{0x6F | to << 7 | bits_of(bytes, 12, 8) << 12 | bits_of(bytes, 11, 1) << 20 |
           bits_of(bytes, 1, 10) << 21 | bits_of(bytes, 20, 1) << 31}};
}
Code ret() { return with_immediate(0x67, zero, link, 0); }
Code fence() { return {{0x0FF0'000F}}; }
Code read_csr(Register to) { return with_immediate(0x2073, to, zero, hw::tile::csr_config); }

Code set(Register to, uint32_t value) {
  return upper_part(value) == 0 ? addi(to, zero, lower_part(value))
                                : lui(to, value) + addi(to, to, lower_part(value));
}

Code store_at(uint32_t address, Register from) {
  return lui(far, address) + sw(from, far, lower_part(address));
}
Code store_at(uint32_t address, uint32_t value) { return set(scratch, value) + store_at(address, scratch); }

Code loop(Register counter, uint32_t turns, const Code& body) {
  constexpr int32_t longest_branch = 1024;
  const Code turn = body + addi(counter, counter, -1);
  if (turn.length() <= longest_branch) return set(counter, turns) + turn + bne(counter, zero, -turn.length());
  return set(counter, turns) + for_ever(turn + beq(counter, zero, 2));
}

Code for_ever(const Code& body) { return body + jal(zero, -body.length()); }

Code repeat(uint32_t count, const Code& code) {
  return each(count, [&](uint32_t) { return code; });
}

Code tensix(std::initializer_list<uint32_t> words) {
  Code code;
  for (const uint32_t word : words) code.words.push_back(std::rotl(word, 2));
  return code;
}

Code push(uint32_t word) { return store_at(hw::tile::tensix_push, word); }

// The store keeps the load behind the pushes, and the addition keeps the hart behind the load.
Code drain() {
  return store_at(hw::tile::tensix_done, zero) + lw(scratch, far, lower_part(hw::tile::tensix_done)) +
         addi(scratch, scratch, 0);
}

}  // namespace fttt::bench::in_core
