#include "runtime/trace/rows.hpp"

#include <algorithm>
#include <numeric>

namespace fttt::trace {
namespace {

void arrange_track(const Timeline& timeline, const std::vector<size_t>& indices, std::vector<Row>& rows) {
  const Track track = timeline.events[indices.front()].track;
  const size_t own_row = rows.size();
  rows.push_back({track, 0, {}});
  std::vector<int64_t> open_ends;
  std::multimap<int64_t, size_t> overflow_free_at;
  for (const size_t index : indices) {
    const Event& event = timeline.events[index];
    while (!open_ends.empty() && open_ends.back() <= event.start_cycles) open_ends.pop_back();
    if (open_ends.empty() || event.drawn_end_cycles() <= open_ends.back()) {
      rows[own_row].items.push_back({index, static_cast<uint32_t>(open_ends.size())});
      open_ends.push_back(event.drawn_end_cycles());
      continue;
    }
    size_t row = rows.size();
    if (!overflow_free_at.empty() && overflow_free_at.begin()->first <= event.start_cycles) {
      row = overflow_free_at.extract(overflow_free_at.begin()).mapped();
    } else {
      rows.push_back({track, static_cast<uint32_t>(row - own_row), {}});
    }
    rows[row].items.push_back({index, 0});
    overflow_free_at.emplace(event.drawn_end_cycles(), row);
  }
}

}  // namespace

std::vector<std::vector<size_t>> events_by_track(const Timeline& timeline) {
  const std::vector<Event>& events = timeline.events;
  std::vector<size_t> order(events.size());
  std::iota(order.begin(), order.end(), 0);
  // Of two ranges with the same ends, the outer was completed later.
  std::sort(order.begin(), order.end(), [&](size_t a, size_t b) {
    return std::tie(events[a].track, events[a].start_cycles, events[b].duration_cycles, b) <
           std::tie(events[b].track, events[b].start_cycles, events[a].duration_cycles, a);
  });
  std::vector<std::vector<size_t>> tracks;
  for (const size_t index : order) {
    if (tracks.empty() || events[tracks.back().front()].track != events[index].track) tracks.emplace_back();
    tracks.back().push_back(index);
  }
  return tracks;
}

std::vector<Row> arrange_rows(const Timeline& timeline) {
  std::vector<Row> rows;
  for (const std::vector<size_t>& indices : events_by_track(timeline)) arrange_track(timeline, indices, rows);
  return rows;
}

std::vector<size_t> row_of_events(const Timeline& timeline, const std::vector<Row>& rows) {
  std::vector<size_t> row_of(timeline.events.size());
  for (size_t row = 0; row < rows.size(); ++row) {
    for (const Row::Item& item : rows[row].items) row_of[item.event] = row;
  }
  return row_of;
}

}  // namespace fttt::trace
