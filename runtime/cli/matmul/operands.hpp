// ft-matmul's inputs, and the host's product of them.
#pragma once

#include "runtime/cli/matmul/settings.hpp"
#include "runtime/device/device.hpp"

namespace fttt::cli {

struct MatmulInputs {
  ops::Matmul matmul;
  Tensor weight;
  uint32_t expert = 0;
  std::vector<float> x, addend;
};

Result<MatmulInputs> gather_inputs(Device& device, const MatmulSettings& settings);

// Of `y`, against a double-precision product of the weight as stored and x rounded to bf16.
Result<double> relative_rms_error(Device& device, const MatmulSettings& settings, const MatmulInputs& inputs,
                                  std::span<const float> y);

// Normally distributed, and the same for the same seed.
std::vector<float> random_values(size_t count, uint32_t seed);

}  // namespace fttt::cli
