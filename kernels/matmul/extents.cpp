#include "kernels/matmul/extents.hpp"

namespace fttt::kernel {

Extent locate(const abi::TensorPlace& place, uint32_t noc, uint32_t first, uint32_t tiles) {
  if (place.in_gateway != 0)
    return {rt::control().gateway_xy, place.address + first * place.tile_bytes, tiles};

  uint32_t bank = 0;
  uint32_t shard = place.shard_tiles + 1;
  if (first >= place.long_shards * shard) {
    first -= place.long_shards * shard;
    bank = place.long_shards;
    shard--;
  }
  const uint32_t skipped = first / shard;
  first -= skipped * shard;
  return {rt::command().bank_xy[noc][bank + skipped], place.address + first * place.tile_bytes,
          shard - first < tiles ? shard - first : tiles};
}

void request_tiles(const Walker& walker, const abi::Step& step, rt::Noc& noc) {
  uint32_t to = walker.next(step.target);
  for_each_extent(walker, step, noc.index(), [&](const Extent& extent, uint32_t, uint32_t) {
    const uint32_t bytes = extent.tiles * step.transfer.tile_bytes;
    noc.read(extent.xy, extent.address, to, bytes);
    to += bytes;
  });
}

}  // namespace fttt::kernel
