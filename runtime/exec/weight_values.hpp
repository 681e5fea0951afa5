// A weight's values as the card holds them.
#pragma once

#include "runtime/device/device.hpp"

namespace fttt::exec {

// Reads one expert back from DRAM and decodes it, row-major [K, N].
Result<std::vector<float>> read_weight(Device& device, const Tensor& weight, uint32_t expert);

}  // namespace fttt::exec
