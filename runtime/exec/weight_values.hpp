// A weight's values as the card holds them.
#pragma once

#include "runtime/device/device.hpp"

namespace fttt::exec {

// Reads one expert back from DRAM and decodes it, row-major [K, N].
Result<std::vector<float>> read_weight(Device& device, const Tensor& weight, uint32_t expert);

// Rows of [experts * N, K], as a checkpoint has them. It reads only the tiles that hold them.
Result<void> read_weight_rows(Device& device, const Tensor& weight, uint64_t first, uint32_t rows,
                              std::span<float> out);

}  // namespace fttt::exec
