// Tile programs that use vector operations and scalars, as a user would write them.
#pragma once

#include <functional>
#include <string>

#include "tests/support/programs/generator.hpp"

namespace fttt::test {

using Values = std::vector<std::vector<float>>;  // By tensor.

// The last tensor is the result.
struct KernelSample : Sample {
  std::string name;
  std::vector<std::vector<uint32_t>> launches{{}};  // The scalars of each.
  // One element of the result, by plain double-precision code.
  std::function<double(const Values&, std::span<const uint32_t> scalars, uint32_t row, uint32_t column)>
      wanted;
  double tolerance = 2e-6;  // Of the largest magnitude in the result.
};

// RMS norm, SwiGLU of two products, rotation by halves, a masked softmax, a causal softmax, arg-max, a norm
// that feeds a product, and a sum over pages. Each has `rows` rows, up to 32.
std::vector<KernelSample> kernel_samples(uint32_t rows);

// Fails the test unless `result` is within the sample's tolerance.
void expect_wanted(const KernelSample& sample, std::span<const uint32_t> scalars,
                   std::span<const float> result);

// Random vector operations in random loops. Only what the card rounds as PTO does is read again. The others
// go straight to the last tensor, and everything else to the one before it.
struct VectorSample : Sample {
  std::vector<uint32_t> scalars;
};
VectorSample random_vector_sample(uint32_t seed);

// Every tensor's values after the interpreter has run.
Values interpreted_with(const Sample& sample, std::span<const uint32_t> scalars);

}  // namespace fttt::test
