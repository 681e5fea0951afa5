// An open chip, whatever is behind it. A wrong coordinate hangs a card, so every access is checked first.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "runtime/backend/backend.hpp"
#include "runtime/geometry/topology.hpp"

namespace fttt {

// Totals since the card was opened.
struct CardCounters {
  uint64_t bar_bytes_read = 0, bar_bytes_written = 0;
  uint64_t aims = 0;
  uint64_t read_backs = 0;
};

// Thread-safe; transfers to different banks run side by side. Once the card is lost or abandoned, every
// call fails with the same error and nothing more is accessed.
class Card {
 public:
  static Result<std::unique_ptr<Card>> open(std::string_view spec, Access access = Access::owner);
  // With an earlier card's slot(), this opens the same chip as that card left it.
  static Result<std::unique_ptr<Card>> open(std::shared_ptr<Slot> slot, Access access = Access::owner);
  // Waits for earlier writes to arrive, makes the cleanup write if it is still armed, and frees host memory.
  ~Card();

  const Topology& topology() const;
  const HostLink& link() const;
  const std::shared_ptr<Slot>& slot() const;
  CardCounters counters() const;

  // A working core's L1, or a working bank through its NoC 0 port; any alignment. Anything else, or an empty
  // span, is Errc::invalid. When write() returns, the bytes have arrived.
  Result<void> read(NocCoord tile, uint64_t address, std::span<std::byte> out);
  Result<void> write(NocCoord tile, uint64_t address, std::span<const std::byte> data);

  // For uploads: nothing on the card may use the bytes, nor may they be written again, until settle().
  Result<void> write_unsettled(NocCoord tile, uint64_t address, std::span<const std::byte> data);
  Result<void> settle();

  // One aligned, strictly ordered word of those memories or of a core's registers. A write has arrived on
  // return.
  Result<uint32_t> read32(NocCoord tile, uint64_t address);
  Result<void> write32(NocCoord tile, uint64_t address, uint32_t value);

  // Keeps a window on one word of L1, so that ringing is a single store, after all earlier stores to host
  // memory: no system call, no BAR read, no allocation.
  Result<void> aim_doorbell(NocCoord core, uint32_t address);
  Result<void> ring_doorbell(uint32_t value);

  // Valid until the card is destroyed. Empty, with one warning, if the card cannot reach host memory safely.
  Result<std::optional<HostMemory>> host_memory(size_t bytes);
  // Lets the card reach memory that other cards reach too.
  Result<HostMemory> share_host_memory(const SharedPages& pages);

  // The one write that is made if this process dies, before its host memory is freed. On "pci:" there is no
  // driver to make it, but also no host memory to protect.
  Result<void> arm_cleanup(NocCoord core, uint64_t address, uint32_t value);
  Result<void> disarm_cleanup();

  // Does what a kill would: the cleanup write fires, the card loses host memory, and ownership ends.
  // The span from host_memory() can still be touched.
  void abandon();

  Instant now();
  // One step of a wait that began at `since`; the longer the wait, the longer the step. A simulated chip
  // runs, and its faults are reported here. A card gets a pause, at first without a system call.
  Result<void> idle(Instant since);

  // Asks the card whether it still answers. Worth calling when a wait on host memory has timed out.
  Result<void> check_alive();

  Result<bool> has_other_owner();
  std::vector<uint32_t> possible_owners();  // See Backend.
  Result<Telemetry> read_telemetry();

 private:
  struct State;
  explicit Card(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace fttt
