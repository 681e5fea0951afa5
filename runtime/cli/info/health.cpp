#include "runtime/cli/info/health.hpp"

#include "firmware/hw/sensors.hpp"

namespace fttt::cli {
namespace {

namespace sensors = hw::sensors;

std::optional<uint32_t> reading(const Telemetry& telemetry, uint32_t tag) {
  const auto found = telemetry.find(tag);
  return found != telemetry.end() ? std::optional{found->second} : std::nullopt;
}

// The firmware leaves at zero what a board cannot measure.
std::optional<uint32_t> nonzero_reading(const Telemetry& telemetry, uint32_t tag) {
  const std::optional<uint32_t> value = reading(telemetry, tag);
  return value.value_or(0) != 0 ? value : std::nullopt;
}

std::string name_of(sensors::LimitCause cause) {
  using enum sensors::LimitCause;
  switch (cause) {
    case none:
      return "";
    case core_power:
    case board_power:
    case average_board_power:
    case peak_board_power:
      return "power";
    case current_peak:
    case current:
      return "current";
    case temperature:
      return "temperature";
    case voltage:
      return "voltage";
    case dram_temperature:
      return "DRAM temperature";
  }
  return fmt::format("cause {}", static_cast<uint32_t>(cause));
}

// Limits that are not in force rest at the highest clock, and the firmware names one of them all the same.
std::optional<Throttling> throttling_from(const Telemetry& telemetry) {
  const auto limit = nonzero_reading(telemetry, sensors::tag::clock_limit);
  const auto most_mhz = nonzero_reading(telemetry, sensors::tag::most_clock_mhz);
  if (!limit || !most_mhz) return std::nullopt;
  const uint32_t limit_mhz = *limit % (1U << sensors::limit_cause_shift);
  const sensors::LimitCause cause{*limit >> sensors::limit_cause_shift};
  return Throttling{limit_mhz < *most_mhz ? name_of(cause) : "", limit_mhz};
}

std::optional<std::vector<DramErrors>> dram_errors_from(const Telemetry& telemetry) {
  const auto uncorrected = reading(telemetry, sensors::tag::uncorrected_errors);
  if (!uncorrected) return std::nullopt;
  std::vector<DramErrors> banks;
  for (uint32_t bank = 0; bank < hw::grid::banks; ++bank) {
    const uint32_t pair = reading(telemetry, sensors::tag::corrected_errors + bank / 2).value_or(0);
    const uint32_t counts = pair >> 16 * (bank % 2) & 0xFFFF;
    const uint32_t flags = *uncorrected >> 2 * bank & 3;
    if (counts != 0 || flags != 0)
      banks.push_back({bank, counts & 0xFF, counts >> 8, (flags & 1) != 0, flags > 1});
  }
  return banks;
}

}  // namespace

Health health_from(const Telemetry& telemetry) {
  namespace tag = sensors::tag;
  Health health{.chip_celsius = {},
                .dram_celsius = nonzero_reading(telemetry, tag::dram_celsius),
                .throttle_celsius = nonzero_reading(telemetry, tag::throttle_celsius),
                .thermal_trips = reading(telemetry, tag::thermal_trips),
                .fan_rpm = reading(telemetry, tag::fan_rpm),
                .board_watts = nonzero_reading(telemetry, tag::board_watts),
                .board_limit_watts = nonzero_reading(telemetry, tag::board_limit_watts),
                .core_watts = reading(telemetry, tag::core_watts),
                .throttling = throttling_from(telemetry),
                .dram_errors = dram_errors_from(telemetry)};
  const uint32_t chip = reading(telemetry, tag::chip_celsius).value_or(sensors::failed_sensor);
  if (chip != sensors::failed_sensor)
    health.chip_celsius = static_cast<int32_t>(chip) / double{sensors::celsius_unit};
  return health;
}

std::vector<std::string> problems_of(const Health& health) {
  std::vector<std::string> problems;
  if (health.chip_celsius && health.throttle_celsius && *health.chip_celsius >= *health.throttle_celsius) {
    problems.push_back(
        fmt::format("the chip has reached its limit of {} C, so it slows down; check its cooling",
                    *health.throttle_celsius));
  } else if (health.throttling && health.throttling->cause.ends_with("temperature")) {
    problems.push_back(fmt::format("{} holds the clock to {} MHz; check the card's cooling",
                                   health.throttling->cause, health.throttling->limit_mhz));
  }
  if (const uint32_t trips = health.thermal_trips.value_or(0); trips != 0) {
    problems.push_back(fmt::format("the chip has shut down from heat {} time{}; check its cooling", trips,
                                   trips == 1 ? "" : "s"));
  }
  for (const DramErrors& bank : health.dram_errors.value_or(std::vector<DramErrors>{})) {
    if (!bank.uncorrected_read && !bank.uncorrected_write) continue;
    problems.push_back(
        fmt::format("physical DRAM bank {} has had an uncorrected error, so results may be wrong; check the "
                    "staged models with `ft-load --verify`, and reset the card with `tt-smi -r`",
                    bank.physical));
  }
  return problems;
}

}  // namespace fttt::cli
