// The vector unit's registers, and what each instruction does to them. It knows nothing of time or of Dst.
// Source: tt-isa-documentation, a page per instruction. Checked: ttsim (tests/device/vector).
#pragma once

#include <array>
#include <cstdint>

#include "runtime/fake/tensix/vector_arithmetic.hpp"

namespace fttt::fake::tensix {

class VectorRegisters {
 public:
  // The lane enables, and the registers that can be written, start as garbage drawn from `seed`.
  explicit VectorRegisters(uint64_t seed);

  const Lanes& operator[](uint32_t index) const { return registers_[index]; }
  uint32_t enabled_lanes() const { return enabled_; }

  // Writes the enabled lanes. A constant stays as it is.
  void write(uint32_t index, const Lanes& values);

  // Any modelled vector instruction but SFPLOAD and SFPSTORE.
  void execute(uint32_t word);

 private:
  // Sets D to function(C, D) in each enabled lane.
  template <class Function>
  void compute(uint32_t word, Function function);
  // Disables the lanes in which condition(C, D) is false.
  template <class Condition>
  void keep_lanes(uint32_t word, Condition condition);
  template <class Condition>
  void compare(uint32_t word, Condition condition);

  void load_immediate(uint32_t word);
  void add_integers(uint32_t word);
  void swap(uint32_t word);
  void move_along_rows(uint32_t word);
  void transpose();

  const VectorArithmetic& arithmetic_ = fastest_vector_arithmetic();
  std::array<Lanes, sfpu::registers> registers_;
  uint32_t enabled_;
};

}  // namespace fttt::fake::tensix
