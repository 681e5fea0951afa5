// A cache's keys and values, as the host reads and writes them.
#pragma once

#include "runtime/device/device.hpp"

namespace fttt::exec {

// Consecutive positions of one slot.
struct CacheRange {
  uint32_t slot, first, positions;
};

Result<void> check_cache_range(const TensorShape& shape, const CacheRange& range, size_t count);

// Keys and values each have `count` elements: a row for each position, with the heads side by side. Either
// may be null. Both come after every launch queued so far.
Result<void> read_cache(Device& device, const Tensor& cache, const CacheRange& range, float* keys,
                        float* values, size_t count);
Result<void> write_cache(Device& device, const Tensor& cache, const CacheRange& range, const float* keys,
                         const float* values, size_t count);

}  // namespace fttt::exec
