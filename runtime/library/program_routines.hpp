// PTO's functions of elements as routines for the vector unit, with PTO's special values.
#pragma once

#include "runtime/library/routines.hpp"
#include "runtime/pto/ops.hpp"

namespace fttt::library {

// A function takes its operands in these registers, and leaves its result in the first. It may spoil any
// register but `scalar_operand`. A BF16 element is held as the same value in FP32, and a predicate as 0 or 1.
inline constexpr std::array<uint32_t, 3> operand_registers{reg::x, reg::kept(0), reg::kept(1)};
inline constexpr uint32_t scalar_operand = reg::kept(3);

Routine function_routine(pto::Function function, pto::Comparison comparison, pto::Element from,
                         pto::Element to);

// From the column less the row and the diagonal, TTRI's element.
Routine triangle_routine(bool upper, pto::Element element);
Routine negated_integer_routine();
// From an element, its row's maximum and its column: that column if the element is the maximum, or if all of
// the row is NaN. Otherwise more than any column.
Routine winner_routine();

// Gives `bits` to the lanes of `target` that hold a NaN. It spoils t1 and t2.
Routine& replace_nan(Routine& routine, uint32_t target, uint32_t bits);
inline constexpr uint32_t quiet_nan_bits = 0x7FC0'0000;

}  // namespace fttt::library
