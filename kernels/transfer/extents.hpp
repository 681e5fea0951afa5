// Where a tensor's tiles lie, as contiguous extents of DRAM, of members' L1 or of the gateway's ring.
#pragma once

#include "firmware/rt/roles.hpp"

namespace fttt::kernel {

inline uint32_t transfer_bytes(const abi::TransferStep& transfer) {
  return transfer.runs * transfer.run_tiles * transfer.tile_bytes;
}

inline constexpr uint32_t all_tiles = UINT32_MAX;

struct Extent {
  uint32_t xy, address, tiles;
};

// The longest extent that starts at tile `first`, up to `tiles` of them.
Extent locate(const abi::TensorPlace& place, uint32_t noc, uint32_t first, uint32_t tiles);

// Calls visit(extent, run, tiles before it in the run) for the tensor's side of a transfer, in order. Runs
// that start at or after tile `limit` are left out.
template <class Visit>
void for_each_extent(const rt::Walker& walker, const abi::Step& step, uint32_t noc, uint32_t limit,
                     Visit visit) {
  const abi::TransferStep& transfer = step.transfer;
  const abi::TensorPlace& place = walker.tensor(transfer.tensor);
  uint32_t first = walker.evaluate(transfer.tensor_tile);
  for (uint32_t run = 0; run < transfer.runs && first < limit; run++, first += transfer.tensor_run_stride) {
    for (uint32_t done = 0; done < transfer.run_tiles;) {
      const uint32_t most = transfer.tensor_tile_stride == 1 ? transfer.run_tiles - done : 1;
      const Extent extent = locate(place, noc, first + done * transfer.tensor_tile_stride, most);
      visit(extent, run, done);
      done += extent.tiles;
    }
  }
}

// Starts reading a load step's tiles into the next slot of its target; if `opened`, all but the first extent.
void request_tiles(const rt::Walker& walker, const abi::Step& step, rt::Noc& noc, bool opened = false,
                   uint32_t limit = all_tiles);

// The same, but it returns once they are in L1.
void read_tiles(rt::MoverRole& mover, const abi::Step& step, uint32_t limit = all_tiles);

}  // namespace fttt::kernel
