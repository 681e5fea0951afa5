// The ready-made matmul, which is an ordinary PTO program.
#pragma once

#include "runtime/device/tensor.hpp"
#include "runtime/pto/program.hpp"

namespace fttt::ops {

struct Matmul {
  enum class Addend { none, bias, matrix };

  uint32_t m = 1;
  TensorShape weight;
  Addend addend = Addend::none;
  bool relu = false;
  bool bf16_output = false;
};

// Its tensors are x, the weight, y and the addend. Members take consecutive shares of the tile columns.
pto::Program write_matmul(const Matmul& matmul, uint32_t members);

// How often each member reads all of x.
uint32_t activation_passes(const Matmul& matmul, uint32_t members);

}  // namespace fttt::ops
