// RISC-V code for the probes inside a core. It is put together word by word, so that no compiler decides what
// is timed. Source: The RISC-V Instruction Set Manual, volume I, "RV32/64G Instruction Set Listings".
#pragma once

#include <cstdint>
#include <initializer_list>
#include <vector>

namespace fttt::bench::in_core {

// It runs at any address. Distances count words, from the instruction that jumps.
struct Code {
  std::vector<uint32_t> words;

  int32_t length() const { return static_cast<int32_t>(words.size()); }
  Code& operator+=(const Code& next) {
    words.insert(words.end(), next.words.begin(), next.words.end());
    return *this;
  }
  friend Code operator+(Code first, const Code& next) { return first += next; }
};

// A probe's own instructions use `a` to `d`, and the eight from `first_spare`.
enum Register : uint32_t { zero, link, clock, stamp, turns_left, far, scratch, a, b, c, d, first_spare };

Code addi(Register to, Register from, int32_t amount);
Code mul(Register to, Register left, Register right);
Code divu(Register to, Register dividend, Register divisor);
Code lw(Register to, Register base, int32_t offset = 0);
Code sw(Register from, Register base, int32_t offset = 0);
Code beq(Register left, Register right, int32_t distance);
Code bne(Register left, Register right, int32_t distance);
Code jal(Register to, int32_t distance);
Code ret();
Code fence();
Code read_csr(Register to);

Code set(Register to, uint32_t value);
Code store_at(uint32_t address, Register from);
Code store_at(uint32_t address, uint32_t value);

// A loop: `body`, and then two instructions that update the counter and branch back.
Code loop(Register counter, uint32_t turns, const Code& body);
Code for_ever(const Code& body);

Code repeat(uint32_t count, const Code& code);
// make(0) + make(1) + ...
template <class Make>
Code each(uint32_t count, const Make& make) {
  Code code;
  for (uint32_t index = 0; index < count; ++index) code += make(index);
  return code;
}

// Tensix instructions in the hart's stream; one that a store pushes; and the wait for all of them to finish.
Code tensix(std::initializer_list<uint32_t> words);
Code push(uint32_t word);
Code drain();

}  // namespace fttt::bench::in_core
