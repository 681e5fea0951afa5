#include "runtime/fake/options.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <span>
#include <vector>

#include "firmware/hw/arc.hpp"
#include "firmware/hw/grid.hpp"
#include "runtime/base/arithmetic.hpp"
#include "runtime/base/text.hpp"
#include "runtime/fake/hazard.hpp"
#include "runtime/fake/tensix/coprocessor.hpp"

namespace fttt::fake {
namespace {

// The chip can carry on after these.
constexpr HazardKind allowable[] = {HazardKind::multicast_overlap, HazardKind::dram_port_shared,
                                    HazardKind::store_overtaken,   HazardKind::source_rewritten,
                                    HazardKind::data_in_flight,    HazardKind::stale_cache};

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (size_t end = 0; end != text.npos; text.remove_prefix(end == text.npos ? 0 : end + 1)) {
    end = text.find(separator);
    pieces.push_back(text.substr(0, end));
  }
  return pieces;
}

std::optional<uint64_t> whole_number(std::string_view text) {
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return number;
}

Result<Board> parse_board(std::string_view value) {
  if (value == "p150a") return Board::p150a;
  if (value == "p100a") return Board::p100a;
  if (value == "p150a-140") return Board::p150a_140;
  return fail(Errc::invalid, "use p150a, p100a or p150a-140");
}

Result<uint32_t> parse_columns(std::string_view value) {
  uint32_t mask = 0;
  if (value == "none") return mask;
  for (const std::string_view piece : split(value, '+')) {
    const uint64_t x = whole_number(piece).value_or(0);
    if (std::count(std::begin(hw::grid::tensix_x), std::end(hw::grid::tensix_x), x) == 0) {
      return fail(Errc::invalid,
                  "use none, or mesh columns from 1 to 7 and 10 to 16 joined by +, as in 3+12");
    }
    mask |= 1U << x;
  }
  if (std::popcount(mask) == hw::grid::tensix_columns)
    return fail(Errc::invalid, "leave at least one column");
  return mask;
}

Result<uint32_t> parse_bank(std::string_view value) {
  const uint64_t bank = whole_number(value).value_or(hw::grid::banks);
  if (bank >= hw::grid::banks) return fail(Errc::invalid, "use a bank from 0 to {}", hw::grid::banks - 1);
  return static_cast<uint32_t>(bank);
}

Result<uint32_t> parse_hazards(std::string_view value) {
  uint32_t mask = 0;
  for (const std::string_view piece : split(value, '+')) {
    const auto* kind = std::find_if(std::begin(allowable), std::end(allowable),
                                    [&](HazardKind candidate) { return name_of(candidate) == piece; });
    if (kind == std::end(allowable)) {
      std::string names;
      for (const HazardKind known : allowable) names += fmt::format("{}, ", name_of(known));
      return fail(Errc::invalid, "use any of {}joined by +", names);
    }
    mask |= bit_of(*kind);
  }
  return mask;
}

struct NamedBit {
  std::string_view name;
  uint32_t bit;
};

constexpr NamedBit stage_names[] = {{"regulator", hw::arc::stage::regulator},
                                    {"cable", hw::arc::stage::power_cable},
                                    {"tensix", hw::arc::stage::tensix},
                                    {"dram-firmware", hw::arc::stage::dram_firmware},
                                    {"dram-training", hw::arc::stage::dram_training}};

constexpr NamedBit dirt_names[] = {
    {"src-a", tensix::src_a_handed_over},   {"src-b", tensix::src_b_handed_over},
    {"unpacker", tensix::unpacker_waiting}, {"bank-order", tensix::banks_out_of_step},
    {"semaphore", tensix::semaphore_wait},  {"recording", tensix::open_recording},
    {"packer", tensix::open_pack},          {"stuck", tensix::endless_wait},
    {"arithmetic", tensix::dead_column}};

Result<uint32_t> parse_bits(std::string_view value, std::span<const NamedBit> known) {
  uint32_t mask = 0;
  for (const std::string_view piece : split(value, '+')) {
    const auto found = std::ranges::find(known, piece, &NamedBit::name);
    if (found == known.end()) {
      std::string names;
      for (const NamedBit& each : known) names += fmt::format("{}, ", each.name);
      return fail(Errc::invalid, "use any of {}joined by +", names);
    }
    mask |= found->bit;
  }
  return mask;
}

Result<std::pair<uint32_t, uint32_t>> parse_core(std::string_view value) {
  constexpr uint64_t limit = hw::grid::coordinate_limit;
  const std::vector<std::string_view> pieces = split(value, '+');
  const uint64_t x = whole_number(pieces.front()).value_or(limit);
  const uint64_t y = whole_number(pieces.back()).value_or(limit);
  if (pieces.size() != 2 || x >= limit || y >= limit)
    return fail(Errc::invalid, "use a core's x and y, as in 3+4");
  return std::pair<uint32_t, uint32_t>{x, y};
}

struct Unit {
  std::string_view suffix;
  uint64_t factor;
};

std::optional<uint64_t> number_with_unit(std::string_view text, std::span<const Unit> units) {
  const size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  const auto unit = std::ranges::find(units, text.substr(digits), &Unit::suffix);
  if (unit == units.end()) return std::nullopt;
  return checked_mul(whole_number(text.substr(0, digits)), unit->factor);
}

Result<uint64_t> parse_size(std::string_view value) {
  constexpr Unit units[] = {{"", 1},          {"K", 1 << 10},   {"M", 1 << 20},  {"G", 1 << 30},
                            {"KiB", 1 << 10}, {"MiB", 1 << 20}, {"GiB", 1 << 30}};
  if (const auto bytes = number_with_unit(value, units)) return *bytes;
  return fail(Errc::invalid,
              "write a size as a whole number of bytes, or with K, M or G after it, as in 512M");
}

Result<uint64_t> parse_time(std::string_view value) {
  constexpr uint64_t cycles_per_us = hw::arc::full_clock_mhz;
  constexpr Unit units[] = {
      {"us", cycles_per_us}, {"ms", 1000 * cycles_per_us}, {"s", 1'000'000 * cycles_per_us}};
  if (value == "0") return 0;
  if (const auto cycles = number_with_unit(value, units)) return *cycles;
  return fail(Errc::invalid, "write a time as a whole number with us, ms or s after it, as in 20ms");
}

Result<uint64_t> parse_up_to(std::string_view value, uint64_t least, uint64_t most) {
  const std::optional<uint64_t> number = whole_number(value);
  if (number && *number >= least && *number <= most) return *number;
  return fail(Errc::invalid, "use a whole number from {} to {}", least, most);
}

Result<Faults::Stall> parse_stall(std::string_view value) {
  const size_t at = value.find('@');
  const auto [x, y] = FT_TRY(parse_core(value.substr(0, at)));
  const uint64_t cycle = at == value.npos ? 0 : FT_TRY(parse_time(value.substr(at + 1)));
  return Faults::Stall{x, y, cycle};
}

Result<Faults::BadDram> parse_bad_dram(std::string_view value) {
  const std::vector<std::string_view> pieces = split(value, '+');
  if (pieces.size() != 3) return fail(Errc::invalid, "use a bank, an address and a size, as in 3+9M+4K");
  const uint32_t bank = FT_TRY(parse_bank(pieces[0]));
  const uint64_t address = FT_TRY(parse_size(pieces[1]));
  const uint64_t bytes = FT_TRY(parse_size(pieces[2]));
  if (bytes == 0 || !fits_within(address, bytes, hw::grid::bank_bytes))
    return fail(Errc::invalid, "use a range that is not empty, and ends at 4G or before");
  return Faults::BadDram{bank, address, bytes};
}

// False if no fault has that key.
Result<bool> apply_fault(std::string_view key, std::string_view value, Faults& faults) {
  constexpr uint64_t most_celsius = 150;
  using hw::sensors::LimitCause;
  if (key == "stall") {
    faults.stall = FT_TRY(parse_stall(value));
  } else if (key == "lose-card") {
    faults.lose_card_cycle = FT_TRY(parse_time(value));
  } else if (key == "fail-access") {
    faults.failing_access = FT_TRY(parse_up_to(value, 1, UINT64_MAX));
  } else if (key == "bad-dram") {
    faults.bad_dram = FT_TRY(parse_bad_dram(value));
  } else if (key == "temperature") {
    faults.celsius = FT_TRY(parse_up_to(value, 0, most_celsius));
  } else if (key == "throttle") {
    if (value != "power" && value != "temperature") return fail(Errc::invalid, "use power or temperature");
    faults.throttle = value == "power" ? LimitCause::board_power : LimitCause::temperature;
  } else if (key == "corrected-errors") {
    const std::vector<std::string_view> pieces = split(value, '+');
    if (pieces.size() != 2) return fail(Errc::invalid, "use a bank and a count, as in 3+17");
    faults.corrected_bank = FT_TRY(parse_bank(pieces[0]));
    faults.corrected_errors = FT_TRY(parse_up_to(pieces[1], 0, hw::sensors::most_corrected_errors));
  } else if (key == "uncorrected-error") {
    faults.uncorrected_bank = FT_TRY(parse_bank(value));
  } else {
    return false;
  }
  return true;
}

uint32_t fitted_banks(const Options& options) {
  return hw::grid::banks - (options.missing_bank || options.board == Board::p100a ? 1 : 0);
}

Result<void> apply_option(std::string_view key, std::string_view value, Options& options) {
  if (key == "board") {
    options.board = FT_TRY(parse_board(value));
  } else if (key == "harvest") {
    options.harvested_columns = FT_TRY(parse_columns(value));
  } else if (key == "missing-bank") {
    options.missing_bank = FT_TRY(parse_bank(value));
  } else if (key == "untrained-bank") {
    options.untrained_bank = FT_TRY(parse_bank(value));
  } else if (key == "seed") {
    const auto seed = whole_number(value);
    if (!seed) return fail(Errc::invalid, "use a whole number below 2^64");
    options.seed = *seed;
  } else if (key == "state") {
    if (value.empty()) return fail(Errc::invalid, "name a file");
    options.state_path = value;
  } else if (key == "power-down") {
    if (value != "on" && value != "off") return fail(Errc::invalid, "use on or off");
    options.powered_down = value == "on";
  } else if (key == "failed-init") {
    options.failed_stages = FT_TRY(parse_bits(value, stage_names));
  } else if (key == "dirty") {
    options.dirt = FT_TRY(parse_bits(value, dirt_names));
  } else if (key == "dirty-core") {
    options.dirty_core = FT_TRY(parse_core(value));
  } else if (key == "allow") {
    options.allowed_hazards = FT_TRY(parse_hazards(value));
  } else if (key == "dram") {
    constexpr uint64_t least_bytes = 128 << 20;
    const uint64_t bytes = FT_TRY(parse_size(value));
    if (bytes < least_bytes || bytes > hw::grid::banks * hw::grid::bank_bytes)
      return fail(Errc::invalid, "use a size from 128M to 32G");
    options.dram_bytes = bytes;
  } else if (!FT_TRY(apply_fault(key, value, options.faults))) {
    return fail(Errc::invalid,
                "the options are board, harvest, missing-bank, untrained-bank, seed, state, power-down, "
                "failed-init, dirty, dirty-core, host-memory, allow, dram, stall, lose-card, fail-access, "
                "bad-dram, temperature, throttle, corrected-errors and uncorrected-error, each as KEY=VALUE");
  }
  return {};
}

}  // namespace

uint32_t Options::bank_bytes() const {
  if (!dram_bytes) return hw::grid::bank_usable_bytes;
  const uint64_t share = *dram_bytes / fitted_banks(*this);
  return std::min<uint64_t>(share - share % dram_chunk_bytes, hw::grid::bank_usable_bytes);
}

Result<Options> parse_spec(std::string_view spec) {
  constexpr std::string_view prefix = "fake:";
  Options options;
  if (spec == "fake" || spec == prefix) return options;
  if (!spec.starts_with(prefix)) {
    return fail(Errc::invalid, "{} is neither fake nor fake:KEY=VALUE,...", quote(spec));
  }
  std::vector<std::string_view> seen;
  for (const std::string_view option : split(spec.substr(prefix.size()), ',')) {
    const std::string_view key = option.substr(0, option.find('='));
    const std::string_view value = option.substr(std::min(key.size() + 1, option.size()));
    if (std::find(seen.begin(), seen.end(), key) != seen.end()) {
      return fail(Errc::invalid, "the fake's option {} is given twice; keep one", quote(key));
    }
    seen.push_back(key);
    if (const auto applied = apply_option(key, value, options); !applied) {
      return in_context("the fake cannot use " + quote(option), applied.error());
    }
  }
  if (options.dirty_core && options.dirt == 0) {
    return fail(Errc::invalid, "the fake's option dirty-core needs the option dirty, which says how");
  }
  return options;
}

}  // namespace fttt::fake
