// Copies of a program with one bundle changed.
#pragma once

#include <functional>

#include "runtime/pto/program.hpp"

namespace fttt::test {

pto::Program with_change(const pto::Program& program, uint32_t bundle,
                         const std::function<void(pto::Bundle&)>& change);

struct Broken {
  pto::Program program;
  uint32_t bundle = 0;
  pto::Fault fault = pto::Fault::none;
};

// Breaks one of PTO's rules in a program whose every bundle is legal and runs on some member.
Broken break_a_rule(const pto::Program& program, uint32_t seed);

}  // namespace fttt::test
