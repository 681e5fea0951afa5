#include <algorithm>
#include <set>

#include "runtime/base/text.hpp"
#include "runtime/trace/export.hpp"
#include "runtime/trace/rows.hpp"

namespace fttt::trace {
namespace {

struct Account {
  HartTime time;
  std::map<uint32_t, HartTime::Part> parts;
};

// Sweeps one track from its core's first record to its last.
void account_track(const Timeline& timeline, const std::vector<size_t>& indices, Account& account) {
  std::vector<const Event*> open;
  int64_t now = 0;
  const auto advance_to = [&](int64_t time) {
    while (now < time) {
      while (!open.empty() && open.back()->drawn_end_cycles() <= now) open.pop_back();
      const int64_t next = open.empty() ? time : std::min(time, open.back()->drawn_end_cycles());
      double& cycles = open.empty() ? account.time.untraced_cycles : account.parts[open.back()->name].cycles;
      cycles += static_cast<double>(next - now);
      now = next;
    }
  };
  for (const size_t index : indices) {
    const Event& event = timeline.events[index];
    advance_to(event.start_cycles);
    open.push_back(&event);
    account.parts[event.name].name = event.name;
    ++account.parts[event.name].count;
  }
  const int64_t span = timeline.span_cycles[timeline.events[indices.front()].track.core];
  advance_to(span);
  account.time.span_cycles += static_cast<double>(span);
  ++account.time.cores;
}

std::string cycles_as_time(const Timeline& timeline, double cycles) {
  return format_seconds(cycles_to_us(cycles, timeline.names.clock_mhz) / 1e6);
}

std::string counted(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace

std::vector<HartTime> account_time(const Timeline& timeline) {
  std::map<std::pair<uint32_t, uint32_t>, Account> accounts;
  for (const std::vector<size_t>& indices : events_by_track(timeline)) {
    const Track track = timeline.events[indices.front()].track;
    account_track(timeline, indices, accounts[{track.hart, track.lane}]);
  }
  std::vector<HartTime> times;
  for (auto& [key, account] : accounts) {
    HartTime& time = times.emplace_back(std::move(account.time));
    std::tie(time.hart, time.lane) = key;
    for (const auto& [name, part] : account.parts) time.parts.push_back(part);
    std::sort(time.parts.begin(), time.parts.end(), [](const auto& a, const auto& b) {
      return std::tie(b.cycles, a.name) < std::tie(a.cycles, b.name);
    });
  }
  return times;
}

std::string describe_dropped(const Timeline& timeline) {
  if (timeline.dropped_records == 0) return {};
  return fmt::format("Dropped {}: {} ran out of room after {}, so later time shows as untraced.",
                     counted(timeline.dropped_records, "record"), counted(timeline.full_rows, "hart"),
                     timeline.capacity);
}

std::vector<std::string> describe_unknown_flow_names(const Timeline& timeline) {
  std::set<std::string_view> known{timeline.event_names.begin(), timeline.event_names.end()};
  for (const auto& [id, name] : timeline.names.events) known.insert(name);
  std::vector<std::string> sentences;
  for (const DeclaredFlow& flow : timeline.names.flows) {
    for (const std::string* name : {&flow.from, &flow.to}) {
      if (known.insert(*name).second)
        sentences.push_back(fmt::format("A flow names {}, but no event does.", quote(*name)));
    }
  }
  return sentences;
}

std::string to_summary(const Timeline& timeline) {
  std::string text = timeline.names.title.empty() ? "" : printable(timeline.names.title) + "\n";
  text += fmt::format("{} and {} on {}; the longest span is {} at {} MHz.\n",
                      counted(timeline.events.size(), "event"), counted(timeline.flows.size(), "flow"),
                      counted(timeline.span_cycles.size(), "core"),
                      cycles_as_time(timeline, static_cast<double>(timeline.longest_span_cycles())),
                      timeline.names.clock_mhz);
  if (timeline.dropped_records != 0) text += describe_dropped(timeline) + "\n";
  for (const std::string& sentence : describe_unknown_flow_names(timeline)) text += sentence + '\n';
  if (timeline.events.empty()) return text;

  const auto line = [&](const auto& hart, const auto& share, const auto& time, const auto& count,
                        const auto& name) {
    text += fmt::format("{:<16}{:>7}{:>12}{:>9}  {}\n", hart, share, time, count, name);
  };
  text += "\n";
  line("hart", "share", "per core", "count", "event");
  for (const HartTime& time : account_time(timeline)) {
    std::string hart = printable(timeline.hart_label(time.hart, time.lane));
    const auto part_line = [&](double cycles, const std::string& count, const std::string& name) {
      const double share = time.span_cycles > 0 ? 100 * cycles / time.span_cycles : 0;
      line(std::exchange(hart, {}), fmt::format("{:.1f}%", share),
           cycles_as_time(timeline, cycles / time.cores), count, name);
    };
    for (const HartTime::Part& part : time.parts) {
      part_line(part.cycles, std::to_string(part.count), printable(timeline.event_names[part.name]));
    }
    if (time.untraced_cycles > 0) part_line(time.untraced_cycles, "", "(untraced)");
  }
  return text;
}

}  // namespace fttt::trace
