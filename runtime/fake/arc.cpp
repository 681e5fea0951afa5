#include "runtime/fake/arc.hpp"

#include <cstring>
#include <utility>

#include "firmware/hw/arc.hpp"
#include "runtime/base/arithmetic.hpp"
#include "runtime/fake/endpoints.hpp"
#include "runtime/fake/tile.hpp"
#include "runtime/fake/timing.hpp"

namespace fttt::fake {
namespace {

// Offsets in its memory. Software finds them through the pointers.
constexpr uint32_t table_offset = 0x100;
constexpr uint32_t values_offset = 0x200;
constexpr uint32_t queue_info_offset = 0x300;
constexpr uint32_t queue_offset = 0x400;
constexpr uint32_t queue_depth = 4;

constexpr uint32_t arc_firmware = 19U << 24 | 5U << 16;
constexpr uint32_t arc_firmware_140_cores = 19U << 24 | 2U << 16;
constexpr uint64_t cycles_per_heartbeat =
    uint64_t{hw::arc::telemetry_period_ms} * 1000 * hw::arc::full_clock_mhz;
constexpr uint32_t status_unknown_message = 0xFF;

uint32_t column_mask(const Floorplan& floorplan) {
  uint32_t mask = 0;
  for (uint32_t bit = 0; bit < hw::grid::tensix_columns; ++bit) {
    if (floorplan.has_column(hw::grid::column_mask_x[bit])) mask |= 1U << bit;
  }
  return mask;
}

uint32_t training_status(const Floorplan& floorplan) {
  // Compared with an empty optional, a number meets bytes that were never written, which valgrind reports.
  const uint32_t missing = floorplan.missing_bank().value_or(hw::grid::banks);
  const uint32_t untrained = floorplan.untrained_bank().value_or(hw::grid::banks);
  uint32_t status = 0;
  for (uint32_t bank = 0; bank < hw::grid::banks; ++bank) {
    if (bank == missing) continue;
    status |= (bank == untrained ? hw::arc::dram_failed : hw::arc::dram_trained) << 2 * bank;
  }
  return status;
}

using TelemetryEntries = std::vector<std::pair<uint32_t, uint32_t>>;

// Heat and power are not modelled: these are round figures, or what the spec says.
TelemetryEntries sensor_readings(const Options& options) {
  namespace sensors = hw::sensors;
  namespace tag = sensors::tag;
  constexpr uint32_t throttled_mhz = 1000;
  const Faults& faults = options.faults;
  const uint32_t limit_mhz =
      faults.throttle == sensors::LimitCause::none ? hw::arc::full_clock_mhz : throttled_mhz;
  TelemetryEntries entries{
      {tag::core_watts, 30},
      {tag::chip_celsius, faults.celsius * sensors::celsius_unit},
      {tag::fan_rpm, 2000},
      {tag::uncorrected_errors, faults.uncorrected_bank ? 1U << 2 * *faults.uncorrected_bank : 0},
      {tag::dram_celsius, 40},
      {tag::board_limit_watts, 300},
      {tag::board_watts, 60},
      {tag::throttle_celsius, 90},
      {tag::thermal_trips, 0},
      {tag::most_clock_mhz, hw::arc::full_clock_mhz},
      {tag::clock_limit, static_cast<uint32_t>(faults.throttle) << sensors::limit_cause_shift | limit_mhz}};
  for (uint32_t pair = 0; pair < hw::grid::banks / 2; ++pair) {
    const uint32_t reads = faults.corrected_bank / 2 == pair ? faults.corrected_errors : 0;
    entries.emplace_back(tag::corrected_errors + pair, reads << 16 * (faults.corrected_bank % 2));
  }
  if (options.dram_bytes) entries.emplace_back(tag::bank_bytes, options.bank_bytes());
  return entries;
}

}  // namespace

std::optional<uint32_t> Arc::read_register(uint64_t address) const {
  const uint32_t failed =
      context_.options.failed_stages | (floorplan_.untrained_bank() ? hw::arc::stage::dram_training : 0);
  switch (address) {
    case hw::arc::boot_status:
      return failed != 0 ? hw::arc::boot_status_failed : hw::arc::boot_status_ready;
    case hw::arc::failed_stages:
      return failed;
    case hw::arc::telemetry_table_pointer:
      return hw::arc::memory + table_offset;
    case hw::arc::telemetry_values_pointer:
      return hw::arc::memory + values_offset;
    case hw::arc::queue_info_pointer:
      return hw::arc::memory + queue_info_offset;
    case hw::arc::interrupt:
      return 0;
    default:
      return std::nullopt;
  }
}

Arc::Arc(Context& context, const Floorplan& floorplan, Endpoints& endpoints, bool powered)
    : context_{context},
      floorplan_{floorplan},
      endpoints_{endpoints},
      power_{powered ? hw::arc::power::all : 0} {
  word(queue_info_offset) = hw::arc::memory + queue_offset;
  word(queue_info_offset + 4) = queue_depth;
}

void Arc::publish_telemetry() {
  namespace tag = hw::arc::tag;
  const Board board = floorplan_.board();
  const uint32_t type = board == Board::p100a ? hw::arc::board_p100a : hw::arc::board_p150a;
  const uint32_t all_banks = (1U << hw::grid::banks) - 1;
  TelemetryEntries entries{
      {tag::board_id_high, type << hw::arc::board_type_shift},
      {tag::board_id_low, 0xFA4E},
      {tag::clock_mhz, published_clock_mhz_},
      {tag::dram_status, training_status(floorplan_)},
      {tag::firmware_version, board == Board::p150a_140 ? arc_firmware_140_cores : arc_firmware},
      {tag::heartbeat, static_cast<uint32_t>(1 + context_.now() / cycles_per_heartbeat)},
      {tag::enabled_columns, column_mask(floorplan_)},
      {tag::enabled_banks, all_banks & ~(1U << floorplan_.missing_bank().value_or(hw::grid::banks))},
  };
  for (const auto& entry : sensor_readings(context_.options)) entries.push_back(entry);
  const uint32_t count = entries.size();
  word(table_offset) = 1;
  word(table_offset + 4) = count;
  for (uint32_t entry = 0; entry < count; ++entry) {
    const uint32_t index = count - 1 - entry;  // Backwards, so that a reader has to follow the indices.
    word(table_offset + 8 + 4 * entry) = entries[entry].first | index << 16;
    word(values_offset + 4 * index) = entries[entry].second;
  }
}

std::byte* Arc::memory_at(uint64_t address, size_t bytes) {
  if (!fits_within(address - hw::arc::memory, bytes, sizeof memory_)) return nullptr;
  return reinterpret_cast<std::byte*>(memory_.data()) + (address - hw::arc::memory);
}

void Arc::read(uint64_t address, std::span<std::byte> out, const Culprit& culprit) {
  if (const std::byte* memory = memory_at(address, out.size())) {
    publish_telemetry();
    std::memcpy(out.data(), memory, out.size());
    return;
  }
  const std::optional<uint32_t> value = read_register(address);
  if (!value || out.size() != sizeof(uint32_t)) {
    context_.stop(HazardKind::unmodelled, culprit, "read {} bytes of the ARC at {:#x}", out.size(), address);
  }
  std::memcpy(out.data(), &*value, out.size());
}

void Arc::write(uint64_t address, std::span<const std::byte> data, const Culprit& culprit) {
  if (std::byte* memory = memory_at(address, data.size())) {
    std::memcpy(memory, data.data(), data.size());
    return;
  }
  if (address != hw::arc::interrupt || data.size() != sizeof(uint32_t)) {
    context_.stop(HazardKind::unmodelled, culprit, "wrote {} bytes to the ARC at {:#x}", data.size(),
                  address);
  }
  uint32_t value = 0;
  std::memcpy(&value, data.data(), sizeof value);
  if ((value & hw::arc::interrupt_queue) == 0) return;
  context_.scheduler.at(context_.now() + timing::arc_message, [this] { serve_queue(); });
}

void Arc::serve_queue() {
  constexpr uint32_t laps = 2 * queue_depth;
  constexpr uint32_t requests = queue_offset + hw::arc::queue_header_bytes;
  constexpr uint32_t replies = requests + queue_depth * hw::arc::message_bytes;
  uint32_t& taken = word(queue_offset + hw::arc::request_read);
  uint32_t& answered = word(queue_offset + hw::arc::reply_write);
  while (taken % laps != word(queue_offset + hw::arc::request_write) % laps &&
         (answered - word(queue_offset + hw::arc::reply_read)) % laps != queue_depth) {
    const uint32_t request = word(requests + taken % queue_depth * hw::arc::message_bytes);
    word(replies + answered % queue_depth * hw::arc::message_bytes) = obey(request);
    taken = (taken + 1) % laps;
    answered = (answered + 1) % laps;
  }
}

uint32_t Arc::obey(uint32_t request) {
  switch (request & 0xFF) {
    case hw::arc::message::power_setting:
      set_power(request >> 16, (1U << std::min(request >> 8 & 0xFF, hw::arc::power::flag_count)) - 1);
      broadcast_throttle_count();
      return 0;
    case hw::arc::message::clock_busy:
      set_power(hw::arc::power::full_clock, hw::arc::power::full_clock);
      return 0;
    case hw::arc::message::clock_idle:
      set_power(0, hw::arc::power::full_clock);
      return 0;
    case hw::arc::message::chip_active:
    case hw::arc::message::chip_idle:
      return 0;
    default:
      return status_unknown_message;
  }
}

uint32_t Arc::clock_mhz() const {
  return powers(hw::arc::power::full_clock) ? hw::arc::full_clock_mhz : hw::arc::idle_clock_mhz;
}

void Arc::set_throttled(bool throttled) {
  if (throttled == (throttle_count_ % 2 == 1)) return;
  ++throttle_count_;
  broadcast_throttle_count();
}

void Arc::broadcast_throttle_count() {
  if (!powers(hw::arc::power::tensix_clocks)) return;
  for (Tile* tile : endpoints_.existing_tiles()) tile->set_throttle_word(throttle_count_);
}

void Arc::set_power(uint32_t flags, uint32_t given) {
  // tt-system-firmware, bh_power.c: every hart is reset before its clock stops, wherever it has got to.
  if ((power_ & given & ~flags & hw::arc::power::tensix_clocks) != 0) {
    for (Tile* tile : endpoints_.existing_tiles()) tile->reset_harts();
  }
  power_ = (power_ & ~given) | (flags & given);
  if (clock_mhz() != published_clock_mhz_) {
    context_.scheduler.at(round_up(context_.now() + 1, cycles_per_heartbeat),
                          [this] { published_clock_mhz_ = clock_mhz(); });
  }
  if (powers(hw::arc::power::dram_awake)) return;
  if (const auto lost = endpoints_.dram().lose_contents(); !lost) throw Halt{lost.error()};
}

}  // namespace fttt::fake
