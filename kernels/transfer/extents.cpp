#include "kernels/transfer/extents.hpp"

namespace fttt::kernel {

Extent locate(const abi::TensorPlace& place, uint32_t noc, uint32_t first, uint32_t tiles) {
  if (place.spread == abi::Spread::ring)
    return {rt::control().gateway_xy, place.address + first * place.tile_bytes, tiles};
  const abi::Shard shard = place.spread == abi::Spread::shards ? abi::shard_at(place, first, tiles)
                                                               : abi::stripe_at(place, first, tiles);
  const uint32_t xy = place.spread == abi::Spread::members
                          ? rt::record<uint16_t>(rt::command().holders, shard.bank)
                          : rt::command().bank_xy[noc][shard.bank];
  return {xy, shard.address, shard.tiles};
}

void request_tiles(const rt::Walker& walker, const abi::Step& step, rt::Noc& noc, bool opened,
                   uint32_t limit) {
  uint32_t to = walker.rings().next(step.target);
  for_each_extent(walker, step, noc.index(), limit, [&](const Extent& extent, uint32_t, uint32_t) {
    const uint32_t bytes = extent.tiles * step.transfer.tile_bytes;
    if (!opened) noc.read(extent.xy, extent.address, to, bytes);
    opened = false;
    to += bytes;
  });
}

[[gnu::flatten]] void read_tiles(rt::MoverRole& mover, const abi::Step& step, uint32_t limit) {
  const rt::Traced range{mover.hart, abi::Event::read_operand, transfer_bytes(step.transfer)};
  rt::Noc& noc = mover.reader_for(step);
  request_tiles(mover.walker, step, noc, false, limit);
  FT_GUARD(noc.await_reads());
}

}  // namespace fttt::kernel
