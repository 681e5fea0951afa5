// A weight's values as the card holds them.
#pragma once

#include "runtime/device/device.hpp"

namespace fttt::exec {

// Rows of [experts * N, K], as a checkpoint has them. It reads only the tiles that hold them.
Result<void> read_weight_rows(Device& device, const Tensor& weight, uint64_t first, uint32_t rows,
                              std::span<float> out);

// What that checks first.
Result<void> check_weight_rows(const TensorShape& shape, uint64_t first, uint32_t rows, size_t count);

}  // namespace fttt::exec
