// Copies between the host and DRAM, cut into commands that pass through the gateway's ring.
#include <new>

#include "runtime/device/device.hpp"
#include "runtime/device/l1_records.hpp"

namespace fttt {
namespace {

// Several fit the ring, so the host converts one while the card moves another.
constexpr uint32_t copy_bytes = 128 * 1024;

uint64_t tiles_in_bank(const Tensor& tensor, uint32_t bank) {
  if (!tensor.striped) return tensor.sharding().tile_count(bank);
  const uint32_t round = tensor.banks * abi::stripe_tiles;
  const uint32_t rest = tensor.shape.tiles() % round;
  return tensor.shape.tiles() / round * abi::stripe_tiles +
         std::min(abi::stripe_tiles, rest - std::min(rest, bank * abi::stripe_tiles));
}

// `count` tiles of a bank, after its first `done`, which are whole stripes.
TileRun run_in_bank(const Tensor& tensor, uint32_t bank, uint64_t done, uint32_t count) {
  if (!tensor.striped) return {tensor.shape, tensor.sharding().first_tile(bank) + done, count};
  return {tensor.shape, done * tensor.banks + bank * abi::stripe_tiles, count,
          (tensor.banks - 1) * abi::stripe_tiles};
}

// Calls visit(run, bank, address) for pieces that cover a dense tensor, and returns the last one's ticket.
template <class Visit>
Result<Ticket> for_each_piece(const Tensor& tensor, Visit visit) {
  const uint32_t tile_bytes = tensor.shape.tile_bytes();
  Ticket last = 0;
  for (uint32_t bank = 0; bank < tensor.banks; bank++) {
    const uint64_t tiles = tiles_in_bank(tensor, bank);
    for (uint64_t done = 0; done < tiles;) {
      const auto count = static_cast<uint32_t>(std::min<uint64_t>(copy_bytes / tile_bytes, tiles - done));
      last = FT_TRY(visit(run_in_bank(tensor, bank, done, count), bank,
                          static_cast<uint32_t>(tensor.address + done * tile_bytes)));
      done += count;
    }
  }
  return last;
}

}  // namespace

Result<Ticket> Device::Session::submit_copy(abi::CommandKind kind, uint32_t bank, uint32_t address) {
  const bool writes = kind == abi::CommandKind::to_dram;
  abi::Command& command = *new (queue().command_memory()) abi::Command{};
  command.kind = kind;
  command.bytes = round_up<uint32_t>(sizeof command, abi::Posting::size_unit);
  PendingCommand& pending = queue().next();
  (writes ? command.pull : command.push) = pending.ring;
  pending.ranges.push_back({address, uint64_t{address} + pending.ring.bytes, writes});
  command.dram_xy = packed(device_.topology().banks[bank].noc0);
  command.dram_address = address;
  return submit();
}

Result<Ticket> Device::Session::write_dense(const Tensor& tensor, const void* values, tile::Format format) {
  return for_each_piece(tensor, [&](const TileRun& run, uint32_t bank, uint32_t address) -> Result<Ticket> {
    FT_TRY(reserve(run.bytes()));
    PendingCommand& pending = queue().next();
    pending.kept.push_back(tensor.keep);
    std::byte* tiles = queue().memory(pending.ring.address);
    if (values == nullptr) {
      std::fill_n(tiles, run.bytes(), std::byte{0});
    } else {
      to_tiles(run, values, format, tiles);
    }
    return submit_copy(abi::CommandKind::to_dram, bank, address);
  });
}

Result<Ticket> Device::Session::read_dense(const Tensor& tensor, void* values, tile::Format format,
                                           const TileSelection& only, const NonFiniteMap& non_finite) {
  return for_each_piece(tensor, [&](TileRun run, uint32_t bank, uint32_t address) -> Result<Ticket> {
    run.only = only;
    run.non_finite = non_finite;
    FT_TRY(reserve(run.bytes()));
    PendingCommand& pending = queue().next();
    pending.kept.push_back(tensor.keep);
    pending.deliveries.push_back({pending.ring, values, run, format});
    return submit_copy(abi::CommandKind::from_dram, bank, address);
  });
}

Result<Ticket> Device::Session::read_bytes(uint32_t bank, uint32_t address, std::span<std::byte> out) {
  constexpr uint32_t alignment = hw::niu::dram_read_alignment;
  Ticket last = 0;
  while (!out.empty()) {
    const uint32_t skipped = address % alignment;
    const auto bytes = static_cast<uint32_t>(std::min<size_t>(out.size(), copy_bytes - skipped));
    FT_TRY(reserve(round_up(skipped + bytes, alignment)));
    PendingCommand& pending = queue().next();
    pending.deliveries.push_back({.from = {pending.ring.address + skipped, bytes}, .to = out.data()});
    last = FT_TRY(submit_copy(abi::CommandKind::from_dram, bank, address - skipped));
    address += bytes;
    out = out.subspan(bytes);
  }
  return last;
}

}  // namespace fttt
