// SrcA and SrcB, the operands of the matrix unit. An unpacker fills one bank while the other is multiplied.
#pragma once

#include <array>
#include <cstdint>

#include "runtime/fake/tensix/arithmetic.hpp"
#include "runtime/fake/tensix/thread.hpp"

namespace fttt::fake::tensix {

struct SrcBank {
  std::array<SrcRow, isa::src_rows> rows{};
  uint64_t nonzero_rows = ~uint64_t{0};  // Kept for SrcB only.
  // The unpacker may fill it from the first cycle, and the matrix unit read it from the second. At least one
  // is `never`.
  uint64_t free_cycle = 0, full_cycle = never;
};

struct Src {
  std::array<SrcBank, 2> banks;
  uint32_t filling = 0, multiplying = 0;
};

}  // namespace fttt::fake::tensix
