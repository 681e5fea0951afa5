// A Blackhole as the host sees it: PCI configuration space, three BARs, DMA and a clock.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/base/result.hpp"
#include "runtime/fake/counters.hpp"
#include "runtime/fake/hazard.hpp"
#include "runtime/fake/options.hpp"

namespace fttt::fake {

enum class RunEnd : uint8_t {
  elapsed,            // The cycles passed, and the chip is still at work.
  wrote_host_memory,  // It returned early, so that the host can look.
  quiet,              // The cycles passed, and nothing more will happen until the host acts.
};

// Time moves in run(), and by what a BAR access costs. The same calls give the same results every time.
// All methods are thread-safe.
//
// A hazard that would hang or corrupt a card stops the chip for good: from then on, read_bar(), write_bar()
// and run() fail with Errc::io and the hazard's text.
class Chip {
 public:
  static Result<std::unique_ptr<Chip>> create(const Options& options);
  ~Chip();
  Chip(const Chip&) = delete;
  Chip& operator=(const Chip&) = delete;

  uint32_t read_config(uint32_t offset) const;
  // `bar` is 0, 2 or 4. An access of any length is one call, but stays inside one window.
  Result<void> read_bar(uint32_t bar, uint64_t offset, std::span<std::byte> out);
  Result<void> write_bar(uint32_t bar, uint64_t offset, std::span<const std::byte> data);

  // Lets cores reach `memory` at a bus address, which is what an outbound iATU region points to. Touching any
  // other address, or this one after it is detached, is the hazard "host-memory-dropped".
  void attach_host_memory(uint64_t bus_address, std::span<std::byte> memory);
  void detach_host_memory(uint64_t bus_address);

  // One step of the host's waiting: advances by up to `cycles`. Time in which nothing happens costs nothing.
  // Resident firmware polls for ever, so a quiet chip is normal; a host that keeps waiting for one is the
  // hazard "deadlock", which leaves the chip usable.
  Result<RunEnd> run(uint64_t cycles);
  Result<void> pass_time(uint64_t cycles);  // All of them, with nobody waiting.
  uint64_t cycle() const;
  bool is_quiet() const;  // Nothing more will happen until the host acts.

  Counters counters() const;
  std::vector<Hazard> hazards() const;
  std::optional<Error> fault() const;  // What stopped the chip.

  // What each hart of the core waits for, on one line. Empty if the core was never started.
  std::string describe_core(uint32_t x, uint32_t y) const;

  // Fault injection. Coordinates are translated ones.
  Result<void> stall_core(uint32_t x, uint32_t y, bool stalled);
  void set_throttled(
      bool throttled);  // Tells the cores that the board is over its power limit, or no longer.
  void reset_harts();   // Of every core at once, as a power-down does, but DRAM keeps its contents.
  void lose_card();     // From now on reads give all ones, and writes and DMA vanish.
  // The n-th BAR access from now (1 is the next) fails with Errc::io and has no effect. 0 cancels.
  void fail_access(uint64_t nth);
  // Inverts every bit, in the bank that has a port at (x, y).
  Result<void> corrupt_dram(uint32_t x, uint32_t y, uint64_t address, uint64_t bytes);
  Result<void> power_down_dram();  // Its contents turn to garbage, in the state file too.

 private:
  struct Parts;
  explicit Chip(std::unique_ptr<Parts> parts);

  std::unique_ptr<Parts> parts_;
};

}  // namespace fttt::fake
