// Between row-major values in host memory and the tiles of a dense tensor.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "runtime/tensor/non_finite.hpp"

namespace fttt {

// Tiles of a dense tensor that are consecutive in one bank, or in the gateway's ring.
struct TileRun {
  TensorShape shape;
  uint64_t first = 0;
  uint32_t count = 0;
  // With several banks, the tensor is scattered over them, and `first` counts this bank's tiles alone.
  uint16_t bank = 0, banks = 1;
  TileSelection only{};       // The others are passed over.
  NonFiniteMap non_finite{};  // Of the whole tensor; from_tiles() corrects these values.

  uint32_t bytes() const { return count * shape.tile_bytes(); }
  uint64_t number_of(uint32_t index) const;  // In the tensor.
};

// `values` is the whole matrix, in fp32 or bf16. Padding becomes zero; narrowing rounds ties to even.
void to_tiles(const TileRun& run, const void* values, tile::Format values_format, std::byte* tiles);

// Writes only the run's elements of `values`.
void from_tiles(const TileRun& run, const std::byte* tiles, tile::Format values_format, void* values);

}  // namespace fttt
