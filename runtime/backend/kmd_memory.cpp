#include "firmware/hw/pcie.hpp"
#include "runtime/backend/kmd_driver.hpp"
#include "runtime/base/arithmetic.hpp"

namespace fttt::kmd {
namespace {

// Without an IOMMU a buffer is physically contiguous, and asking for more makes the kernel log a warning.
constexpr size_t largest_buffer = 4 << 20;
constexpr size_t largest_pin = 256 << 20;
constexpr size_t huge_page_bytes = 2 << 20;

// The card drives only 58 address bits, and hangs on an address beyond them.
Result<void> require_reachable(uint64_t bus_address, uint64_t noc_address, uint64_t bytes) {
  if (fits_within(bus_address, bytes, hw::pcie::route_bytes) && noc_address >= hw::pcie::route_iatu &&
      fits_within(noc_address - hw::pcie::route_iatu, bytes, hw::pcie::route_bytes)) {
    return {};
  }
  return fail(Errc::unavailable, "the card cannot reach bus address {:#x} (NoC address {:#x})", bus_address,
              noc_address);
}

Result<LentMemory> allocate_buffer(const Driver& driver, size_t bytes, uint8_t index) {
  if (bytes > largest_buffer) {
    return fail(Errc::unavailable, "that is too much for a DMA buffer");
  }
  const auto buffer =
      FT_TRY(attempt("allocate a DMA buffer",
                     driver.ask(AllocateDmaBuffer{.bytes = static_cast<uint32_t>(bytes), .index = index})));
  FT_TRY(require_reachable(buffer.bus_address, buffer.noc_address, bytes));
  std::byte* start = FT_TRY(attempt("map a DMA buffer", driver.system.map(driver.fd, buffer.offset, bytes)));
  return LentMemory{{driver.system, start, bytes}, buffer.noc_address, true};
}

// Without an IOMMU this works only if the kernel happens to give one huge page.
Result<LentMemory> pin_pages(const Driver& driver, size_t bytes) {
  const size_t mapped_bytes = round_up(bytes, huge_page_bytes);
  SystemMapping mapping{driver.system, FT_TRY(attempt("map pages", driver.system.map_zeros(mapped_bytes))),
                        mapped_bytes};
  const uint64_t noc_address = FT_TRY(pin(driver, mapping.bytes().first(bytes)));
  return LentMemory{std::move(mapping), noc_address, false};
}

}  // namespace

Result<uint64_t> pin(const Driver& driver, std::span<std::byte> pages) {
  const auto address = reinterpret_cast<uintptr_t>(pages.data());
  const size_t bytes = pages.size();
  const auto pinned = FT_TRY(attempt("pin pages", driver.ask(PinPages{.address = address, .bytes = bytes})));
  if (const auto reachable = require_reachable(pinned.bus_address, pinned.noc_address, bytes); !reachable) {
    // Closing the descriptor does it, should this fail.
    static_cast<void>(driver.ask(UnpinPages{.address = address, .bytes = bytes}));
    return Failure{reachable.error()};
  }
  return pinned.noc_address;
}

Result<LentMemory> lend_memory(const Driver& driver, size_t bytes, uint8_t index, bool has_iommu) {
  if (bytes > largest_pin) return fail(Errc::unavailable, "{} bytes are too many to pin", bytes);
  bytes = round_up(bytes, driver.system.page_bytes());
  auto buffer = allocate_buffer(driver, bytes, index);
  if (buffer || buffer.error().code == Errc::no_device) return buffer;
  auto pinned = pin_pages(driver, bytes);
  if (pinned || pinned.error().code == Errc::no_device) return pinned;
  return fail(Errc::unavailable, "for {} bytes, {}, and {}; {}", bytes, buffer.error().message,
              pinned.error().message,
              has_iommu ? "free some memory, or close other programs that use the card"
                        : "turn the IOMMU on (intel_iommu=on iommu.passthrough=0), or free some memory");
}

}  // namespace fttt::kmd
