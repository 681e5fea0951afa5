// A whole number that may depend on variables: loop indices, a member's coordinates and a launch's scalars.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "firmware/abi/step.hpp"

namespace fttt {

// Both ends are inside.
struct Interval {
  int64_t least = 0, most = 0;
  bool operator==(const Interval&) const = default;
};

// A constant plus a multiple of each of some variables, which are numbered as in abi::variable.
class Index {
 public:
  struct Term {
    uint32_t variable;
    int64_t factor;
    auto operator<=>(const Term&) const = default;
  };

  Index(int64_t constant = 0) : constant_{constant} {}
  static Index variable(uint32_t number);

  int64_t constant() const { return constant_; }
  std::span<const Term> terms() const { return terms_; }  // By variable. No factor is zero.
  bool is_constant() const { return terms_.empty(); }
  int64_t factor_of(uint32_t variable) const;
  bool is_multiple_of(int64_t divisor) const;  // Whatever the variables are.

  // The arithmetic wraps modulo 2^64. Division must be exact.
  friend Index operator+(Index left, const Index& right);
  friend Index operator*(Index left, int64_t factor);
  friend Index operator/(Index left, int64_t divisor);
  friend Index operator-(const Index& left, const Index& right) { return left + right * -1; }
  bool operator==(const Index&) const = default;

  // It must depend on scalars alone.
  int64_t at(std::span<const uint32_t> scalars) const;

  // Over all values of its variables, whose intervals are given by number. An end that overflows saturates.
  Interval range(std::span<const Interval> variables) const;

 private:
  int64_t constant_;
  std::vector<Term> terms_;
};

}  // namespace fttt
