// Dense tensors in DRAM, as callers make, fill and read them.
#pragma once

#include "runtime/device/device.hpp"

namespace fttt::exec {

Result<Tensor> create_tensor(Device& device, uint32_t rows, uint32_t columns, tile::Format format);

// Both come after every launch queued so far.
// It is not cleared: attention ignores positions that are not in use.
Result<Tensor> create_cache(Device& device, uint32_t slots, uint32_t heads, uint32_t head_size,
                            uint32_t context);

Result<void> write_tensor(Device& device, const Tensor& tensor, std::span<const float> values);
Result<void> read_tensor(Device& device, const Tensor& tensor, std::span<float> out);

// What reading and writing that many values check first.
Result<void> check_values(const TensorShape& shape, size_t count);
Result<void> check_writable(const Tensor& tensor, size_t count);

}  // namespace fttt::exec
