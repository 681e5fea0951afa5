// The self-test's two products, and their answers, which the compiler works out in integers.
#pragma once

#include <stdint.h>

namespace fttt::rt::self_test {

inline constexpr uint32_t side = 32, face_side = 16;
inline constexpr uint32_t product_rows = 8;
inline constexpr uint32_t result_words = product_rows * side;

// All four operands are overlapping runs of one table. These are their first datums, by half of Dst.
inline constexpr uint32_t weights_at[2] = {0, 24}, activations_at[2] = {104, 520};
inline constexpr uint32_t table_datums = side * side + weights_at[1];

// From -3 to 12: small enough for every sum to be exact.
constexpr int32_t datum(uint32_t index) {
  const uint32_t mixed = (index + 1) * 0x9E37'79B1;
  return static_cast<int32_t>((mixed ^ mixed >> 15) * 0x85EB'CA6B >> 28) - 3;
}

constexpr uint32_t fp32_bits(int32_t value) {
  return __builtin_bit_cast(uint32_t, static_cast<float>(value));
}

struct alignas(16) Table {
  uint16_t bf16[table_datums];
};

inline constexpr Table table = [] {
  Table made{};
  for (uint32_t index = 0; index < table_datums; index++) made.bf16[index] = fp32_bits(datum(index)) >> 16;
  return made;
}();

// Each step can be undone, so one wrong word always changes the digest.
constexpr uint32_t digest_with(uint32_t digest, uint32_t word) {
  return ((digest << 13 | digest >> 19) ^ word) * 0x0100'0193;
}

// Of the result's words in the order of L1: the left face's rows, then the right face's.
consteval uint32_t known_digest(uint32_t half) {
  uint32_t digest = 0;
  for (uint32_t word = 0; word < result_words; word++) {
    const uint32_t face = word / (product_rows * face_side);
    const uint32_t row = word / face_side % product_rows, column = word % face_side;
    int32_t sum = 0;
    for (uint32_t k = 0; k < side; k++) {
      const uint32_t k_face = k / face_side, in_face = k % face_side;
      sum += datum(activations_at[half] + (k_face * product_rows + row) * face_side + in_face) *
             datum(weights_at[half] + ((2 * k_face + face) * face_side + in_face) * face_side + column);
    }
    digest = digest_with(digest, fp32_bits(sum));
  }
  return digest;
}

inline constexpr uint32_t known_digests[2] = {known_digest(0), known_digest(1)};

}  // namespace fttt::rt::self_test
