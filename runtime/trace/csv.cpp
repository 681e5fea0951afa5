#include "runtime/trace/export.hpp"

namespace fttt::trace {
namespace {

// Quoted as RFC 4180 says. An apostrophe keeps a spreadsheet from running the name as a formula.
std::string csv_field(const std::string& name) {
  std::string field = name.find_first_of("=+-@\t\r") == 0 ? "'" + name : name;
  if (field.find_first_of(",\"\r\n") == std::string::npos) return field;
  std::string quoted = "\"";
  for (const char letter : field) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

}  // namespace

std::string to_events_csv(const Timeline& timeline) {
  std::string csv = "kind,core,hart,lane,name,start_cycles,duration_cycles,payload\n";
  for (const Event& event : timeline.events) {
    csv += fmt::format("{},{},{},{},{},{},{},{}\n", event.is_instant ? "instant" : "slice", event.track.core,
                       event.track.hart, event.track.lane, csv_field(timeline.name_of(event)),
                       event.start_cycles, event.duration_cycles, event.payload);
  }
  return csv;
}

std::string to_flows_csv(const Timeline& timeline) {
  std::string csv = "from_name,core,from_hart,from_lane,from_cycles,to_name,to_hart,to_lane,to_cycles\n";
  for (const Flow& flow : timeline.flows) {
    const Event& from = timeline.events[flow.from];
    const Event& to = timeline.events[flow.to];
    csv += fmt::format("{},{},{},{},{},{},{},{},{}\n", csv_field(timeline.name_of(from)), from.track.core,
                       from.track.hart, from.track.lane, from.end_cycles(), csv_field(timeline.name_of(to)),
                       to.track.hart, to.track.lane, to.start_cycles);
  }
  return csv;
}

}  // namespace fttt::trace
