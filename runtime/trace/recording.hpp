// A trace as the harts wrote it, and what gives its numbers meaning. docs/tracing.md defines both formats.
#pragma once

#include <fttt/noc.h>

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "runtime/base/result.hpp"

namespace fttt::trace {

inline constexpr uint32_t names_version = 1;
inline constexpr uint64_t max_names_bytes = 1 << 20;
// Of an event or a hart. The exports repeat such a name for every event or row.
inline constexpr size_t max_name_bytes = 1024;
inline constexpr size_t max_declared_flows = 256;
inline constexpr uint32_t max_event_id = (1 << 24) - 1;
inline constexpr double default_clock_mhz = 1350;

struct DeclaredFlow {
  std::string from, to;
};

// The contents of a names file.
struct Names {
  std::map<uint32_t, std::string> events;  // By id. A name that holds "wait" is drawn pale.
  std::vector<DeclaredFlow> flows;
  double clock_mhz = default_clock_mhz;
  std::vector<ft_tt_noc_coord> cores;  // Empty, or one for each core.
  std::vector<std::string> harts;      // Empty, or one for each hart.
  std::string title;                   // What ran, and on what.
  bool one_clock = false;              // All cores' cycle counts are on one time axis.
};

Result<Names> parse_names(std::string_view json);
std::string names_to_json(const Names& names);

struct Recording {
  uint32_t cores = 0, harts = 0;
  uint32_t capacity = 0;  // Records that a row has room for.

  // [cores][harts][row_words()]. In a row, word 0 counts the records that the hart made, so a count above the
  // capacity tells how many were dropped; word 1 is unused; then come a cycle count and a tag for each
  // record.
  std::vector<int64_t> slots;
  Names names;

  uint64_t row_words() const { return 2 * (uint64_t{capacity} + 1); }
  std::span<int64_t> row(uint32_t core, uint32_t hart) {
    return {&slots[row_start(core, hart)], row_words()};
  }
  std::span<const int64_t> row(uint32_t core, uint32_t hart) const {
    return {&slots[row_start(core, hart)], row_words()};
  }
  uint64_t row_start(uint32_t core, uint32_t hart) const {
    return (uint64_t{core} * harts + hart) * row_words();
  }
};

}  // namespace fttt::trace
