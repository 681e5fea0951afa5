// The host's side of the PCIe tile: its registers, and its windows onto the NoC.
#pragma once

#include <array>
#include <bitset>
#include <span>
#include <vector>

#include "firmware/hw/tlb.hpp"
#include "runtime/fake/noc.hpp"

namespace fttt::fake {

// An access takes simulated time, during which the chip runs.
class Bars {
 public:
  Bars(Context& context, Noc& noc) : context_{context}, noc_{noc} {}

  static uint32_t read_config(uint32_t offset);
  static bool is_window(uint32_t bar, uint64_t offset);
  void read(uint32_t bar, uint64_t offset, std::span<std::byte> out);
  void write(uint32_t bar, uint64_t offset, std::span<const std::byte> data);

 private:
  static constexpr uint32_t window_count = hw::tlb::small_count + hw::tlb::large_count;
  static constexpr uint32_t window_words = window_count * hw::tlb::register_words;

  struct Target {
    Location location;
    uint32_t noc = 0;
    hw::tlb::Ordering ordering = hw::tlb::Ordering::strict;
  };
  struct PostedWrite {
    Location location;
    std::vector<std::byte> data;
  };

  Target resolve(uint32_t bar, uint64_t offset, uint64_t bytes);
  void check_register_access(uint32_t bar, uint64_t offset, size_t bytes);
  uint32_t read_register(uint32_t bar, uint64_t offset);
  void write_register(uint32_t bar, uint64_t offset, uint32_t value);
  void post(const Target& target, std::span<const std::byte> data);
  void pass_time(double cycles);

  Context& context_;
  Noc& noc_;
  std::array<uint32_t, window_words> window_words_{};
  std::bitset<window_words> window_words_written_;
  Pool<PostedWrite> posted_;
  uint64_t strict_writes_land_ = 0, acknowledged_writes_land_ = 0;
};

}  // namespace fttt::fake
