// The management processor: telemetry, the message queue, and what it powers.
//
// It does what the vendor's firmware (tt-system-firmware) does to the cores and the host:
//   - It resets every hart when the cores' power goes off.
//   - It writes its throttling counter to address 0x10 of the cores' L1 at each power message.
//   - It reports boot status 7 after the options `failed-init` or `untrained-bank`.
//   - Its telemetry shows a change of clock at the next multiple of 100 ms.
#pragma once

#include <array>
#include <span>

#include "runtime/fake/context.hpp"
#include "runtime/fake/floorplan.hpp"

namespace fttt::fake {

class Endpoints;

class Arc {
 public:
  // `endpoints` need not be constructed yet: it is first used when a message arrives.
  Arc(Context& context, const Floorplan& floorplan, Endpoints& endpoints, bool powered);

  void read(uint64_t address, std::span<std::byte> out, const Culprit& culprit);
  void write(uint64_t address, std::span<const std::byte> data, const Culprit& culprit);

  // `flag` is one of hw::arc::power.
  bool powers(uint32_t flag) const { return (power_ & flag) != 0; }

  // The board goes over its power limit, or is back under it.
  void set_throttled(bool throttled);

 private:
  static constexpr uint32_t memory_words = 1024;  // The rest of its memory holds nothing for the host.

  uint32_t& word(uint32_t offset) { return memory_[offset / sizeof(uint32_t)]; }
  std::byte* memory_at(uint64_t address, size_t bytes);
  void publish_telemetry();
  std::optional<uint32_t> read_register(uint64_t address) const;
  uint32_t clock_mhz() const;
  void broadcast_throttle_count();
  void serve_queue();
  uint32_t obey(uint32_t request);
  void set_power(uint32_t flags, uint32_t given);

  Context& context_;
  const Floorplan& floorplan_;
  Endpoints& endpoints_;
  uint32_t power_;
  uint32_t published_clock_mhz_ = clock_mhz();
  uint32_t throttle_count_ = 0;
  std::array<uint32_t, memory_words> memory_{};
};

}  // namespace fttt::fake
