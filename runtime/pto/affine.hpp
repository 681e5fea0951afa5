// Arithmetic on offsets that step with loop indices, the member's index and a launch's scalars.
#pragma once

#include "runtime/pto/ops.hpp"

namespace fttt::pto {

// sum + step * times. Offsets wrap as 64-bit registers do.
constexpr int64_t advance(int64_t sum, int64_t step, int64_t times) {
  return static_cast<int64_t>(static_cast<uint64_t>(sum) +
                              static_cast<uint64_t>(step) * static_cast<uint64_t>(times));
}

constexpr Affine advance(Affine sum, const Affine& step, int64_t times) {
  sum.base = advance(sum.base, step.base, times);
  sum.per_member = advance(sum.per_member, step.per_member, times);
  for (uint32_t depth = 0; depth < max_loop_depth; ++depth) {
    sum.per_loop[depth] = advance(sum.per_loop[depth], step.per_loop[depth], times);
  }
  for (uint32_t scalar = 0; scalar < max_scalars; ++scalar) {
    sum.per_scalar[scalar] = advance(sum.per_scalar[scalar], step.per_scalar[scalar], times);
  }
  return sum;
}

constexpr Affine constant(int64_t value) { return {.base = value}; }
constexpr Affine operator+(const Affine& left, const Affine& right) { return advance(left, right, 1); }
constexpr Affine operator+(const Affine& left, int64_t right) { return left + constant(right); }
constexpr Affine operator*(const Affine& left, int64_t factor) { return advance(Affine{}, left, factor); }

constexpr bool uses_scalars(const Affine& affine) { return affine.per_scalar != Affine{}.per_scalar; }

// One member at one moment.
struct Point {
  uint32_t member = 0;
  std::array<uint32_t, max_loop_depth> indices{};
  std::array<uint32_t, max_scalars> scalars{};
};

constexpr int64_t evaluate(const Affine& affine, const Point& point) {
  int64_t sum = advance(affine.base, affine.per_member, point.member);
  for (uint32_t depth = 0; depth < max_loop_depth; ++depth) {
    sum = advance(sum, affine.per_loop[depth], point.indices[depth]);
  }
  for (uint32_t scalar = 0; scalar < max_scalars; ++scalar) {
    sum = advance(sum, affine.per_scalar[scalar], point.scalars[scalar]);
  }
  return sum;
}

}  // namespace fttt::pto
