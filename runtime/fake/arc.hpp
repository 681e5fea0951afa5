// The management processor: telemetry, the message queue, and what it powers.
#pragma once

#include <array>
#include <span>

#include "runtime/fake/context.hpp"
#include "runtime/fake/dram.hpp"
#include "runtime/fake/floorplan.hpp"

namespace fttt::fake {

class Arc {
 public:
  Arc(Context& context, const Floorplan& floorplan, Dram& dram, bool powered);

  void read(uint64_t address, std::span<std::byte> out, const Culprit& culprit);
  void write(uint64_t address, std::span<const std::byte> data, const Culprit& culprit);

  // `flag` is one of hw::arc::power.
  bool powers(uint32_t flag) const { return (power_ & flag) != 0; }

 private:
  static constexpr uint32_t memory_words = 1024;  // The rest of its memory holds nothing for the host.

  uint32_t& word(uint32_t offset) { return memory_[offset / sizeof(uint32_t)]; }
  std::byte* memory_at(uint64_t address, size_t bytes);
  void publish_telemetry();
  void serve_queue();
  uint32_t obey(uint32_t request);
  void set_power(uint32_t flags, uint32_t given);

  Context& context_;
  const Floorplan& floorplan_;
  Dram& dram_;
  uint32_t power_;
  std::array<uint32_t, memory_words> memory_{};
};

}  // namespace fttt::fake
