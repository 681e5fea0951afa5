// Copies between the host and DRAM, cut into commands that pass through the gateway's ring.
#include <new>

#include "runtime/device/device.hpp"
#include "runtime/device/l1_records.hpp"

namespace fttt {
namespace {

// Several fit the ring, so the host converts one while the card moves another.
constexpr uint32_t copy_bytes = 128 * 1024;

// `count` tiles of a bank, after its first `done`.
TileRun run_in_bank(const Tensor& tensor, uint32_t bank, uint64_t done, uint32_t count) {
  if (!tensor.striped) return {tensor.shape, tensor.sharding().first_tile(bank) + done, count};
  return {tensor.shape, done, count, static_cast<uint16_t>(bank), static_cast<uint16_t>(tensor.banks)};
}

uint64_t tiles_in_bank(const Tensor& tensor, uint32_t bank) {
  if (!tensor.striped) return tensor.sharding().tile_count(bank);
  const uint64_t tiles = tensor.shape.tiles();
  const uint64_t whole = tiles / (tensor.banks * abi::stripe_tiles) * abi::stripe_tiles;
  const uint64_t last_stripe = run_in_bank(tensor, bank, whole, 0).number_of(0);
  return whole + std::min<uint64_t>(abi::stripe_tiles, tiles - std::min(tiles, last_stripe));
}

}  // namespace

DensePieces::DensePieces(const Tensor& tensor) : tensor_{&tensor} { skip_finished_banks(); }

void DensePieces::skip_finished_banks() {
  for (; bank_ < tensor_->banks && done_ == tiles_in_bank(*tensor_, bank_); bank_++) done_ = 0;
}

DensePieces::Piece DensePieces::take() {
  const uint32_t tile_bytes = tensor_->shape.tile_bytes();
  const auto count = static_cast<uint32_t>(
      std::min<uint64_t>(copy_bytes / tile_bytes, tiles_in_bank(*tensor_, bank_) - done_));
  Piece piece{run_in_bank(*tensor_, bank_, done_, count), bank_,
              static_cast<uint32_t>(tensor_->address + done_ * tile_bytes)};
  done_ += count;
  skip_finished_banks();
  return piece;
}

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

Result<Ticket> Device::Session::write_piece(DensePieces& pieces, const void* values, tile::Format format) {
  const DensePieces::Piece piece = pieces.take();
  FT_TRY(reserve(piece.run.bytes()));
  PendingCommand& pending = queue().next();
  pending.kept.push_back(pieces.tensor().keep);
  std::byte* tiles = queue().memory(pending.ring.address);
  if (values == nullptr) {
    std::fill_n(tiles, piece.run.bytes(), std::byte{0});
  } else {
    to_tiles(piece.run, values, format, tiles);
  }
  return submit_copy(abi::CommandKind::to_dram, piece.bank, piece.address);
}

Result<Ticket> Device::Session::read_piece(DensePieces& pieces, void* values, tile::Format format,
                                           const TileSelection& only, const NonFiniteMap& non_finite) {
  DensePieces::Piece piece = pieces.take();
  piece.run.only = only;
  piece.run.non_finite = non_finite;
  FT_TRY(reserve(piece.run.bytes()));
  PendingCommand& pending = queue().next();
  pending.kept.push_back(pieces.tensor().keep);
  pending.deliveries.push_back({pending.ring, values, piece.run, format});
  return submit_copy(abi::CommandKind::from_dram, piece.bank, piece.address);
}

Result<Ticket> Device::Session::write_dense(const Tensor& tensor, const void* values, tile::Format format) {
  Ticket last = 0;
  for (DensePieces pieces{tensor}; !pieces.empty();) last = FT_TRY(write_piece(pieces, values, format));
  return last;
}

Result<Ticket> Device::Session::read_dense(const Tensor& tensor, void* values, tile::Format format,
                                           const TileSelection& only, const NonFiniteMap& non_finite) {
  Ticket last = 0;
  for (DensePieces pieces{tensor}; !pieces.empty();)
    last = FT_TRY(read_piece(pieces, values, format, only, non_finite));
  return last;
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
