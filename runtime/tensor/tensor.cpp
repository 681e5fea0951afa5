#include "runtime/tensor/tensor.hpp"

#include <fmt/core.h>

#include "firmware/abi/command.hpp"

namespace fttt {

uint64_t Tensor::bytes_per_bank() const {
  if (!striped) return expert_stride_bytes() * shape.experts;
  const uint64_t tiles = ceil_div(shape.tiles(), banks * abi::stripe_tiles) * abi::stripe_tiles;
  return checked_mul(tiles, shape.tile_bytes()).value_or(UINT64_MAX);
}

Tensor activations_layout(const TensorShape& shape, uint32_t banks) {
  return {.shape = shape, .banks = banks, .keep = {}, .striped = shape.stored_rows() == tile::side};
}

std::string describe(const TensorShape& shape) {
  static constexpr const char* formats[] = {"FP32", "BF16", "Bfp8_b", "Bfp4_b", "Bfp6_b"};
  return fmt::format("a {} x {} {} {}", shape.rows, shape.columns,
                     formats[static_cast<uint32_t>(shape.format)],
                     shape.kind == TensorShape::Kind::weight ? "weight" : "tensor");
}

}  // namespace fttt
