// Things that a program must not do to the chip, by name.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "firmware/hw/tile.hpp"

namespace fttt::fake {

enum class HazardKind : uint8_t {
  unmodelled,
  illegal_instruction,
  bad_address,
  dead_tile,
  wide_multicast,
  failed_boot,
  multicast_overlap,
  dram_port_shared,
  misaligned_transfer,
  empty_transfer,
  inline_write,
  bad_request,
  initiator_busy,
  forbidden_reset,
  stale_cache,
  stale_code,
  store_overtaken,
  source_rewritten,
  data_in_flight,
  host_memory_dropped,
  bad_window,
  powered_down,
  tensix,
  deadlock,
};

inline constexpr uint32_t hazard_kind_count = static_cast<uint32_t>(HazardKind::deadlock) + 1;

constexpr uint32_t bit_of(HazardKind kind) { return 1U << static_cast<uint32_t>(kind); }

// The kind's name as the manual lists it, such as "wide-multicast".
std::string_view name_of(HazardKind kind);
std::string_view name_of(hw::Hart hart);

// Who did something. With no hart, it was the host.
struct Culprit {
  uint16_t x = 0, y = 0;  // Translated.
  std::optional<hw::Hart> hart;
  uint32_t pc = 0;
};

struct Hazard {
  HazardKind kind;
  Culprit culprit;
  uint64_t cycle = 0;
  std::string detail;
};

std::string to_string(const Culprit& culprit);
// One line: "wide-multicast: core (1, 2) brisc pc 0x1c4: ...".
std::string to_string(const Hazard& hazard);

}  // namespace fttt::fake
