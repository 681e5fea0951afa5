#include <algorithm>

#include "runtime/base/text.hpp"
#include "runtime/trace/export.hpp"

namespace fttt::trace {
namespace {

// printable(), but for tabs and line feeds, which a quoted field can hold.
std::string cell_text(std::string_view name) {
  std::string text;
  for (size_t at = 0; (at = name.find_first_of("\t\n")) != name.npos; name.remove_prefix(at + 1)) {
    text += printable(name.substr(0, at)) + name[at];
  }
  return text + printable(name);
}

// A spreadsheet may drop the blanks at the start of a cell before it looks for a formula.
bool could_be_formula(std::string_view text) {
  constexpr std::string_view blanks[] = {" ", "\t", "\n", "\u00a0", "\u3000", "\ufeff"};
  constexpr std::string_view signs[] = {"=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20"};
  if (text.starts_with('\t')) return true;
  const auto starts_text = [&](std::string_view start) { return text.starts_with(start); };
  for (;;) {
    const auto* blank = std::ranges::find_if(blanks, starts_text);
    if (blank == std::end(blanks)) return std::ranges::any_of(signs, starts_text);
    text.remove_prefix(blank->size());
  }
}

// Quoted as RFC 4180 says, and also where another separator would split it. An apostrophe keeps a spreadsheet
// from running the name as a formula.
std::string csv_field(const std::string& name) {
  std::string field = cell_text(name);
  if (could_be_formula(field)) field.insert(0, 1, '\'');
  if (field.find_first_of(",;\t\"\n") == std::string::npos) return field;
  std::string quoted = "\"";
  for (const char letter : field) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

// In the order of Timeline::event_names.
std::vector<std::string> name_fields(const Timeline& timeline) {
  std::vector<std::string> fields(timeline.event_names.size());
  std::ranges::transform(timeline.event_names, fields.begin(), csv_field);
  return fields;
}

}  // namespace

std::string to_events_csv(const Timeline& timeline) {
  const std::vector<std::string> names = name_fields(timeline);
  std::string csv = "kind,core,hart,lane,name,start_cycles,duration_cycles,payload\n";
  for (const Event& event : timeline.events) {
    csv += fmt::format("{},{},{},{},{},{},{},{}\n", event.is_instant ? "instant" : "slice", event.track.core,
                       event.track.hart, event.track.lane, names[event.name], event.start_cycles,
                       event.duration_cycles, event.payload);
  }
  return csv;
}

std::string to_flows_csv(const Timeline& timeline) {
  const std::vector<std::string> names = name_fields(timeline);
  std::string csv = "from_name,core,from_hart,from_lane,from_cycles,to_name,to_hart,to_lane,to_cycles\n";
  for (const Flow& flow : timeline.flows) {
    const Event& from = timeline.events[flow.from];
    const Event& to = timeline.events[flow.to];
    csv += fmt::format("{},{},{},{},{},{},{},{},{}\n", names[from.name], from.track.core, from.track.hart,
                       from.track.lane, from.end_cycles(), names[to.name], to.track.hart, to.track.lane,
                       to.start_cycles);
  }
  return csv;
}

}  // namespace fttt::trace
