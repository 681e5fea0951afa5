// Runs a checked program's operations on plain matrices, carrying the error bound of docs/pto.md along.
#pragma once

#include "runtime/pto/check.hpp"
#include "tests/support/programs/generator.hpp"

namespace fttt::test {

struct Estimate {
  float value = 0;  // In PTO's arithmetic.
  float bound = 0;  // How far the card's value may be from it.
};

// By tensor, row-major.
std::vector<std::vector<Estimate>> estimate(const Sample& sample);

// The same values from the public interpreter.
std::vector<std::vector<float>> interpreted(const Sample& sample);

}  // namespace fttt::test
