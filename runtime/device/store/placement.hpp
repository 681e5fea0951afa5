// Where a tensor's bytes lie. An offset counts through its experts' tiles in order, as in an FTTW payload.
#pragma once

#include <algorithm>
#include <optional>

#include "runtime/tensor/tensor.hpp"

namespace fttt {

inline uint64_t payload_bytes(const TensorShape& shape) { return shape.bytes() * shape.experts; }

// Tensor::bytes_per_bank() for a shape that nobody has checked: empty if that would overflow.
inline std::optional<uint64_t> checked_bytes_per_bank(const TensorShape& shape, uint32_t banks) {
  return checked_mul(checked_mul(ceil_div(shape.tiles(), banks), shape.tile_bytes()), shape.experts);
}

struct DramRun {
  uint32_t bank = 0, address = 0;
  uint64_t bytes = 0;
};

// From `offset` to the end of the shard that holds it, but at most `limit` bytes.
inline DramRun run_at(const Tensor& tensor, uint64_t offset, uint64_t limit) {
  const Sharding sharding = tensor.sharding();
  const uint64_t tile_bytes = tensor.shape.tile_bytes();
  const uint64_t expert = offset / tensor.shape.bytes();
  const uint64_t in_expert = offset % tensor.shape.bytes();
  uint32_t bank = 0;
  while (sharding.first_tile(bank + 1) * tile_bytes <= in_expert) ++bank;
  const uint64_t in_shard = in_expert - sharding.first_tile(bank) * tile_bytes;
  return {.bank = bank,
          .address = static_cast<uint32_t>(tensor.address + expert * tensor.expert_stride_bytes() + in_shard),
          .bytes = std::min(limit, sharding.tile_count(bank) * tile_bytes - in_shard)};
}

// The bytes of a tensor's tiles that one bank holds.
inline uint64_t bytes_in_bank(const Tensor& tensor, uint32_t bank) {
  return tensor.sharding().tile_count(bank) * tensor.shape.tile_bytes() * tensor.shape.experts;
}

}  // namespace fttt
