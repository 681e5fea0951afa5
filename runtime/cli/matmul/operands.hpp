// ft-matmul's inputs, and the host's product of them.
#pragma once

#include "loader/npy/npy.hpp"
#include "runtime/cli/matmul/settings.hpp"
#include "runtime/device/device.hpp"

namespace fttt::cli {

// As the files hold them. One that was not given is empty.
struct MatmulArrays {
  npy::Array<float> x, addend;
};

Result<MatmulArrays> read_arrays(const MatmulSettings& settings);

struct MatmulInputs {
  graph::Matmul matmul;
  Tensor weight;
  uint32_t expert = 0;
  std::vector<float> x, addend;
};

Result<MatmulInputs> gather_inputs(Device& device, const MatmulSettings& settings, MatmulArrays arrays);

// Of `y`, against a double-precision product of the weight as stored and x rounded to bf16.
Result<double> relative_rms_error(Device& device, const MatmulSettings& settings, const MatmulInputs& inputs,
                                  std::span<const float> y);

// Normally distributed, and the same for the same seed.
std::vector<float> random_values(size_t count, uint32_t seed);

// For a MODEL argument. An artifact wins over a staged model of the same name, and a staged model over any
// other file.
bool names_a_file(Device& device, const std::string& model);

}  // namespace fttt::cli
