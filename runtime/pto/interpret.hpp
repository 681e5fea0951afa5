// Runs a program on the host in PTO's own arithmetic: the reference that a card's results are judged by.
// It shares no arithmetic with the fake, so that the two check each other.
#pragma once

#include "runtime/pto/check.hpp"

namespace fttt::pto {

// One tensor's values, row-major.
struct HostTensor {
  std::vector<float> values;
  // Filled in by interpret(): which elements the program stored. Empty if it stored none.
  std::vector<bool> stored{};
};

// Checks the program, then runs each member in turn on `tensors` and `scalars`, which match its
// declarations. BF16 values are rounded when loaded, ties to even. It fails with Errc::invalid, leaving the
// values undefined, if one member stores an element that another loads or stores: members are not ordered, so
// a card could give either.
Verdict<void> interpret(const Program& program, uint32_t member_count, RuleSet rules,
                        std::span<HostTensor> tensors, std::span<const uint32_t> scalars = {});

// Which tensors some member loads from and stores to.
struct TensorUse {
  bool loaded = false, stored = false;
};
std::vector<TensorUse> tensor_uses(const Program& program, uint32_t member_count);

}  // namespace fttt::pto
