// Builds raw traces for the tests, from the format's definition.
#pragma once

#include "runtime/trace/export.hpp"
#include "tests/support/support.hpp"

namespace fttt::test {

enum Kind : uint32_t { begin_record = 0, end_record = 1, instant_record = 2 };

struct Written {
  uint32_t core = 0, hart = 0, lane = 0, id = 0, kind = 0, payload = 0;
  int64_t cycles = 0;
};

inline trace::Recording record(uint32_t cores, uint32_t capacity, const std::vector<Written>& records) {
  trace::Recording recording{.cores = cores, .harts = 5, .capacity = capacity, .slots = {}, .names = {}};
  recording.slots.resize(cores * 5 * 2 * (capacity + 1));
  recording.names.events = {{1, "read"}, {2, "multiply"}, {3, "wait"}};
  recording.names.flows = {{"read", "multiply"}};
  for (const Written& written : records) {
    const auto row = recording.row(written.core, written.hart);
    const int64_t index = row[0]++;
    if (index >= capacity) continue;
    row[2 * index + 2] = written.cycles;
    row[2 * index + 3] = static_cast<int64_t>(uint64_t{written.payload} << 32 | written.lane << 28 |
                                              written.kind << 24 | written.id);
  }
  return recording;
}

// One range on core 0.
inline void add_range(std::vector<Written>& records, uint32_t hart, uint32_t id, int64_t start, int64_t end) {
  records.push_back({.hart = hart, .id = id, .kind = begin_record, .cycles = start});
  records.push_back({.hart = hart, .id = id, .kind = end_record, .cycles = end});
}

inline size_t occurrences(std::string_view text, std::string_view part) {
  size_t count = 0;
  for (size_t at = text.find(part); at != text.npos; at = text.find(part, at + 1)) ++count;
  return count;
}

}  // namespace fttt::test
