// Arranges a timeline for drawing: within a row, two ranges either nest or do not meet.
#pragma once

#include "runtime/trace/timeline.hpp"

namespace fttt::trace {

struct Row {
  struct Item {
    size_t event;    // An index into Timeline::events.
    uint32_t depth;  // How many of the row's ranges enclose it.
  };

  Track track;
  uint32_t overflow = 0;  // 0 for the track's own row; further rows take ranges that overlap without nesting.
  std::vector<Item> items;  // By start; a range comes before those inside it.
};

// Each track's events, in the order of Row::items. Tracks are in order too.
std::vector<std::vector<size_t>> events_by_track(const Timeline& timeline);

// By track, then overflow.
std::vector<Row> arrange_rows(const Timeline& timeline);

// For each event, the index of the row that holds it.
std::vector<size_t> row_of_events(const Timeline& timeline, const std::vector<Row>& rows);

}  // namespace fttt::trace
