// The coprocessor's number crunching, bit for bit: widening block floats, and MVMUL into an fp32 Dst.
// Source: tt-isa-documentation, MatrixUnitArithmetic.md. Checked: ttsim (tests/data/mvmul).
#pragma once

#include <cstdint>

#include "firmware/hw/tensix_isa.hpp"

namespace fttt::fake::tensix {

inline constexpr uint32_t row_datums = hw::tensix::row_datums;
inline constexpr uint32_t face_rows = hw::tensix::face_rows;

struct alignas(32) SrcRow {
  uint16_t bf16[row_datums];

  // The matrix unit takes denormals for zero.
  bool is_zero() const {
    uint16_t any = 0;
    for (const uint16_t datum : bf16) any |= datum;
    return (any & 0x7F80) == 0;
  }
};

struct alignas(32) DstRow {
  uint32_t fp32[row_datums];
};

// What a vector path derives from a face of SrcA and keeps for the MVMULs that follow.
struct alignas(32) FaceCache {
  enum class State : uint8_t { stale, ready, out_of_range };

  float slice[2][face_rows][row_datums];  // The value of the high and of the low bits of each significand.
  int16_t exponent[face_rows][row_datums];
  State state = State::stale;  // Whoever changes the face resets this.
};

// One MVMUL: dst[r] += activations[r] x weights, for each r that is a bit of `row_mask`.
struct BlockProduct {
  const SrcRow* weights;  // A face.
  FaceCache* cache;
  const SrcRow* activations;
  DstRow* dst;
  uint32_t row_mask;
  uint32_t phase;
};

struct Arithmetic {
  // Each row has one shared exponent, and 16 or 8 bytes of codes.
  using Widen = void (*)(const uint8_t* exponents, const uint8_t* codes, SrcRow* out, uint32_t rows);
  Widen widen_bfp8, widen_bfp4;
  void (*multiply)(const BlockProduct& product);
};

// How far below its operands' exponent fields each phase's product lies.
inline constexpr int phase_bias[4] = {127, 127 + 5, 127 + 7, 127 + 12};

const Arithmetic& portable_arithmetic();
// The same bits, with AVX2 and FMA where this processor has them.
const Arithmetic& fastest_arithmetic();

}  // namespace fttt::fake::tensix
