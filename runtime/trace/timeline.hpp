// A decoded trace: ranges, instants and the flows between ranges.
#pragma once

#include <compare>

#include "runtime/trace/recording.hpp"

namespace fttt::trace {

struct Track {
  uint32_t core = 0, hart = 0, lane = 0;
  auto operator<=>(const Track&) const = default;
};

struct Event {
  bool is_instant = false;
  Track track;
  uint32_t name = 0;  // An index into Timeline::event_names.
  uint32_t payload = 0;
  int64_t start_cycles = 0;     // From its core's first record; with one clock, from the first of all.
  int64_t duration_cycles = 0;  // Negative only if the counter ran backwards.

  int64_t end_cycles() const { return start_cycles + duration_cycles; }
  int64_t drawn_end_cycles() const { return duration_cycles < 0 ? start_cycles : end_cycles(); }
};

// From the end of one range to the start of another on the same core: indices into Timeline::events.
struct Flow {
  size_t from = 0, to = 0;
};

struct Timeline {
  Names names;
  uint32_t capacity = 0;
  std::vector<std::string> event_names;  // Those that occur, each once.
  std::vector<Event> events;             // By core, then hart, then the record that completes them.
  std::vector<Flow> flows;               // By declaration, then core, then start.
  std::vector<int64_t> span_cycles;      // For each core, from its first record to its last.
  uint64_t dropped_records = 0;          // For lack of room.
  uint64_t full_rows = 0;                // The harts that dropped them.

  const std::string& name_of(const Event& event) const { return event_names[event.name]; }
  int64_t longest_span_cycles() const;
  std::string core_label(uint32_t core) const;                 // "core 3", or "core 3 (4, 2)".
  std::string hart_label(uint32_t hart, uint32_t lane) const;  // "BRISC", or "hart 0 lane 2".
};

// Takes time linear in the records, but for sorting.
Result<Timeline> decode(const Recording& recording);

inline double cycles_to_us(double cycles, double clock_mhz) { return cycles / clock_mhz; }

}  // namespace fttt::trace
