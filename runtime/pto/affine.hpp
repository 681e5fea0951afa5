// Arithmetic on offsets that step with loop indices and with the member's index.
#pragma once

#include "runtime/pto/ops.hpp"

namespace fttt::pto {

constexpr Affine constant(int64_t value) { return {.base = value}; }

constexpr Affine operator+(Affine left, const Affine& right) {
  left.base += right.base;
  left.per_member += right.per_member;
  for (uint32_t depth = 0; depth < max_loop_depth; ++depth) left.per_loop[depth] += right.per_loop[depth];
  return left;
}

constexpr Affine operator+(const Affine& left, int64_t right) { return left + constant(right); }

constexpr Affine operator*(Affine left, int64_t factor) {
  left.base *= factor;
  left.per_member *= factor;
  for (int64_t& step : left.per_loop) step *= factor;
  return left;
}

// One member at one moment.
struct Point {
  uint32_t member = 0;
  std::array<uint32_t, max_loop_depth> indices{};
};

// It wraps as a 64-bit register does.
constexpr int64_t evaluate(const Affine& affine, const Point& point) {
  uint64_t sum = static_cast<uint64_t>(affine.base) + static_cast<uint64_t>(affine.per_member) * point.member;
  for (uint32_t depth = 0; depth < max_loop_depth; ++depth) {
    sum += static_cast<uint64_t>(affine.per_loop[depth]) * point.indices[depth];
  }
  return static_cast<int64_t>(sum);
}

}  // namespace fttt::pto
