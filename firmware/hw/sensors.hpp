// The telemetry tags that tell of a card's health, and how their values are packed.
// Source: tt-system-firmware 19.7, telemetry.h, telemetry.c and aiclk_ppm.h. Older firmware lacks some.
// Not checked: silicon.
#pragma once

#include <stdint.h>

namespace fttt::hw::sensors {

namespace tag {
inline constexpr uint32_t core_watts = 7;
inline constexpr uint32_t chip_celsius = 11;  // Signed 16.16.
inline constexpr uint32_t fan_rpm = 41;
// Four words, each for two physical banks, the even one in its low half: a byte for reads, then one for
// writes.
inline constexpr uint32_t corrected_errors = 46;
inline constexpr uint32_t uncorrected_errors = 50;  // Two bits a physical bank: a read's, then a write's.
inline constexpr uint32_t dram_celsius = 51;        // Of the hottest bank.
inline constexpr uint32_t board_limit_watts = 53;
inline constexpr uint32_t board_watts = 54;
inline constexpr uint32_t throttle_celsius = 56;
inline constexpr uint32_t thermal_trips = 60;
inline constexpr uint32_t most_clock_mhz = 63;
inline constexpr uint32_t clock_limit = 66;  // The lowest limit on the clock: MHz, and above them its cause.

// No card has this tag. By it the fake tells of banks that are smaller than a card's.
inline constexpr uint32_t bank_bytes = 0xFA4E;
}  // namespace tag

inline constexpr uint32_t celsius_unit = 1U << 16;
inline constexpr uint32_t failed_sensor = 0x8000'0000;
inline constexpr uint32_t most_corrected_errors = 255;  // Each count stays there.

inline constexpr uint32_t limit_cause_shift = 16;
enum class LimitCause : uint32_t {
  none,
  core_power,
  current_peak,
  current,
  temperature,
  board_power,
  voltage,
  dram_temperature,
  average_board_power,
  peak_board_power
};

}  // namespace fttt::hw::sensors
