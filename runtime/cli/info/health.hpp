// What a card's telemetry says of its temperature, power and DRAM. What its firmware does not report is
// empty.
#pragma once

#include "runtime/geometry/topology.hpp"

namespace fttt::cli {

struct Throttling {
  std::string cause;  // Empty if nothing holds the clock down.
  uint32_t limit_mhz = 0;
};

// Of transfers between the chip and one bank, since the card was reset.
struct DramErrors {
  uint32_t physical = 0;
  uint32_t corrected_reads = 0, corrected_writes = 0;
  bool uncorrected_read = false, uncorrected_write = false;
};

struct Health {
  std::optional<double> chip_celsius;
  std::optional<uint32_t> dram_celsius, throttle_celsius, thermal_trips, fan_rpm;
  std::optional<uint32_t> board_watts, board_limit_watts, core_watts;
  std::optional<Throttling> throttling;
  std::optional<std::vector<DramErrors>> dram_errors;  // Only the banks that have had any.
};

Health health_from(const Telemetry& telemetry);

// Each with its remedy.
std::vector<std::string> problems_of(const Health& health);

}  // namespace fttt::cli
