// The rules of a matrix operation that its header decides, and what they ask of each operand.
// Source: cube-tmatmul.asl, matrix-shape.asl, matrix-operands.asl, matrix-functions.asl.
#pragma once

#include "runtime/pto/cells.hpp"
#include "runtime/pto/operations.hpp"
#include "runtime/pto/post_process.hpp"

namespace fttt::pto {

struct MatrixHeader {
  DType left = DType::bf16, right = DType::bf16;
  uint32_t m = 1, n = 1, k = 1;
  PostProcess post{};
  uint32_t shared_sources = 0;
};

struct MatrixSignature {
  DType accumulator = DType::fp32, output = DType::fp32;
  std::vector<Role> sources{}, destinations{};  // The Local ones, in stream order.
  size_t mathematical_sources = 0;              // Those before post-processing's.
};

// The fault is TileLegality.
Verdict<MatrixSignature> matrix_signature(const Operation& operation, const MatrixHeader& header);

// The tile that `role` must be, when A has `left_layout`. Empty for an MX scale, whose shape is not checked.
std::optional<Shape> shape_for(Role role, const MatrixHeader& header, const MatrixSignature& signature,
                               Layout left_layout);

}  // namespace fttt::pto
