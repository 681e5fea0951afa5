#include "runtime/device/reservations.hpp"

namespace fttt {

Result<uint32_t> Reservations::reserve(uint64_t bytes_per_bank) {
  if (bytes_per_bank == 0) return fail(Errc::invalid, "cannot reserve 0 bytes of DRAM");
  DramAllocation allocation = FT_TRY(device_.store().allocate(bytes_per_bank));
  const std::unique_lock lock{mutex_};
  held_[allocation.address] = {bytes_per_bank, std::move(allocation.keep)};
  return allocation.address;
}

Result<void> Reservations::release(uint32_t address) {
  const std::unique_lock lock{mutex_};
  if (held_.erase(address) == 0) return fail(Errc::invalid, "no reservation starts at {:#x}", address);
  return {};
}

bool Reservations::holds(uint64_t address, uint64_t bytes) const {
  for (const uint64_t end = address + bytes; address < end;) {
    const auto after = held_.upper_bound(address);
    if (after == held_.begin()) return false;
    const auto& [start, held] = *std::prev(after);
    if (address >= start + held.bytes) return false;
    address = start + held.bytes;
  }
  return true;
}

Result<void> Reservations::read(NocCoord tile, uint64_t address, std::span<std::byte> out) {
  return device_.card().read(tile, address, out);
}

Result<void> Reservations::write(NocCoord tile, uint64_t address, std::span<const std::byte> data) {
  const Topology& topology = device_.topology();
  if (topology.has_core(tile) && !data.empty() && fits_within(address, data.size(), hw::tile::l1_bytes)) {
    return fail(Errc::permission,
                "the L1 of core {} belongs to the firmware; write to a reserved range of DRAM",
                to_string(tile));
  }
  const std::shared_lock lock{mutex_};
  // Whatever is not a range of a bank at all is for the card to refuse, with its own reason.
  if (topology.bank_at(tile) && fits_within(address, data.size(), topology.bank_bytes) &&
      !holds(address, data.size())) {
    return fail(Errc::permission,
                "{} bytes at {:#x} of bank {} are not reserved; call ft_tt_dram_reserve() first", data.size(),
                address, to_string(tile));
  }
  return device_.card().write(tile, address, data);
}

}  // namespace fttt
