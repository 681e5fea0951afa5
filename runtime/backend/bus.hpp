// A chip with no kernel driver in between: a card through sysfs, the fake, or ttsim.
#pragma once

#include "runtime/backend/backend.hpp"

namespace fttt {

// Processes of different releases exclude each other by these lock numbers, so they must never change. Window
// i has lock i.
namespace bus_lock {
inline constexpr uint32_t owner = 256;
inline constexpr uint32_t arc_queue = 257;
inline constexpr uint32_t owner_pid = 1U << 24;  // The owner also holds this plus its process id.
inline constexpr uint32_t pid_count = 1U << 22;
}  // namespace bus_lock

// One user's view of the chip. Thread-safe; it outlives its apertures.
class Bus {
 public:
  virtual ~Bus() = default;

  virtual Result<uint32_t> read_config(uint32_t offset) = 0;
  virtual Result<std::unique_ptr<Aperture>> map(uint32_t bar, uint64_t offset, uint64_t bytes,
                                                Caching caching) = 0;

  // Lets the chip reach `memory` at a bus address. Errc::unavailable where that is not safe.
  virtual Result<void> attach(uint64_t bus_address, std::span<std::byte> memory) = 0;
  virtual void detach(uint64_t bus_address) = 0;
  // Chips that share one address space for host memory have different numbers, from which they get different
  // bus addresses.
  virtual uint32_t chip_number() const { return 0; }

  // Numbered locks among all users of the chip, which end with their process. A view never conflicts with
  // itself, and gives up what it still holds when it is destroyed.
  virtual Result<bool> try_lock(uint32_t number) = 0;
  virtual void unlock(uint32_t number) = 0;
  // One lock in [first, first + count) that another view holds.
  virtual std::optional<uint32_t> locked_by_other(uint32_t first, uint32_t count) = 0;

  virtual Instant now() = 0;
  virtual Result<void> idle(Duration waited) = 0;
  virtual HostLink link() const = 0;
};

// Does a driver's work over the bus: shares out windows, asks for power and sets up host memory.
Result<std::unique_ptr<Backend>> connect_bus(std::unique_ptr<Bus> bus, Access access);

}  // namespace fttt
