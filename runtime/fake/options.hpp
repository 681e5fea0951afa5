// What a `fake:key=value,...` device spec can say.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "firmware/hw/grid.hpp"
#include "firmware/hw/sensors.hpp"
#include "runtime/base/result.hpp"

namespace fttt::fake {

enum class Board : uint8_t { p150a, p100a, p150a_140 };

// Faults that the spec injects. Cycles count from the chip's making, and banks are physical.
struct Faults {
  struct Stall {
    uint32_t x, y;
    uint64_t cycle;
  };
  struct BadDram {
    uint32_t bank;
    uint64_t address, bytes;
  };

  std::optional<Stall> stall;
  std::optional<uint64_t> lose_card_cycle;
  uint64_t failing_access = 0;
  std::optional<BadDram> bad_dram;  // It reads back inverted.

  // These only show in telemetry.
  uint32_t celsius = 45;
  hw::sensors::LimitCause throttle = hw::sensors::LimitCause::none;
  uint32_t corrected_bank = 0, corrected_errors = 0;
  std::optional<uint32_t> uncorrected_bank;
};

// A bank's size is a multiple of this, and its storage lies in chunks of this size.
inline constexpr uint64_t dram_chunk_bytes = 2 << 20;

struct Options {
  Board board = Board::p150a;
  // Bit x is set if the Tensix column at mesh x is fused off. Empty: what the board usually has.
  std::optional<uint32_t> harvested_columns;
  std::optional<uint32_t> missing_bank;    // A physical bank, 0 to 7, that is fused off.
  std::optional<uint32_t> untrained_bank;  // A physical bank whose training failed.
  uint64_t seed = 0;                       // 0 is the calibrated timing; others add delays and reordering.
  std::string state_path;                  // Keeps DRAM between processes.
  bool powered_down = false;               // It starts idle, and DRAM has lost what the state file held.
  uint32_t failed_stages = 0;              // Of the management processor's start-up: hw::arc::stage.
  uint32_t dirt = 0;                       // What other software left in the coprocessors: tensix::Dirt.
  std::optional<std::pair<uint32_t, uint32_t>> dirty_core;  // Translated x and y. Empty: every core.
  uint32_t allowed_hazards = 0;                             // bit_of() those that are only to be recorded.
  std::optional<uint64_t> dram_bytes;                       // Of all banks that are not fused off.
  Faults faults;

  uint32_t bank_bytes() const;
};

// Parses "fake" or "fake:key=value,...".
Result<Options> parse_spec(std::string_view spec);

}  // namespace fttt::fake
