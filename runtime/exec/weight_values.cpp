#include "runtime/exec/weight_values.hpp"

#include "runtime/tile/codec.hpp"

namespace fttt::exec {

Result<std::vector<float>> read_weight(Device& device, const Tensor& weight, uint32_t expert) {
  const TensorShape& shape = weight.shape;
  if (expert >= shape.experts) {
    return fail(Errc::invalid, "there is no expert {}: the tensor has {}, counted from 0", expert,
                shape.experts);
  }
  const Sharding sharding = weight.sharding();
  const auto address = static_cast<uint32_t>(weight.address + expert * weight.expert_stride_bytes());
  std::vector<float> values(size_t{shape.rows} * shape.columns);
  std::vector<std::byte> shard;
  for (uint32_t bank = 0; bank < weight.banks && sharding.tile_count(bank) != 0; ++bank) {
    shard.resize(sharding.tile_count(bank) * shape.tile_bytes());
    FT_TRY(device.read_dram(bank, address, shard));
    for (uint64_t index = 0; index < sharding.tile_count(bank); ++index) {
      const tile::Values decoded = tile::decode(shape.format, &shard[index * shape.tile_bytes()]);
      const uint64_t number = sharding.first_tile(bank) + index;
      const uint64_t top = number % shape.tile_rows() * tile::side;
      const uint64_t left = number / shape.tile_rows() * tile::side;
      const uint64_t width = std::min<uint64_t>(tile::side, shape.columns - left);
      for (uint64_t row = 0; row < tile::side && top + row < shape.rows; ++row) {
        std::copy_n(&decoded[row * tile::side], width, &values[(top + row) * shape.columns + left]);
      }
    }
  }
  return values;
}

}  // namespace fttt::exec
