#include "runtime/tensor/tensor.hpp"

#include <fmt/core.h>

#include "firmware/abi/command.hpp"
#include "runtime/tensor/cache.hpp"

namespace fttt {

uint32_t Tensor::stripe_tiles() const {
  return shape.kind == TensorShape::Kind::cache ? CacheLayout{shape}.span_tiles() : abi::stripe_tiles;
}

uint64_t Tensor::bytes_per_bank() const {
  if (!striped) return expert_stride_bytes() * shape.experts;
  const uint64_t tiles = ceil_div(shape.tiles(), banks * stripe_tiles()) * stripe_tiles();
  return checked_mul(tiles, shape.tile_bytes()).value_or(UINT64_MAX);
}

Tensor activations_layout(const TensorShape& shape, uint32_t banks) {
  return {.shape = shape, .banks = banks, .keep = {}, .striped = shape.stored_rows() == tile::side};
}

std::string describe(const TensorShape& shape) {
  if (shape.kind == TensorShape::Kind::cache) {
    const CacheLayout cache{shape};
    return fmt::format("a cache of {} slots of {} positions, with {} heads of {}", cache.slots,
                       cache.positions, cache.heads, cache.head_size);
  }
  static constexpr const char* formats[] = {"FP32", "BF16", "Bfp8_b", "Bfp4_b", "Bfp6_b"};
  return fmt::format("a {} x {} {} {}", shape.rows, shape.columns,
                     formats[static_cast<uint32_t>(shape.format)],
                     shape.kind == TensorShape::Kind::weight ? "weight" : "tensor");
}

}  // namespace fttt
