// A timeline as text for viewers, spreadsheets and people.
#pragma once

#include "runtime/trace/timeline.hpp"

namespace fttt::trace {

// The Trace Event Format, for Perfetto: a process for each core and a thread for each track.
std::string to_chrome_json(const Timeline& timeline);

// A picture that needs no script, font or other file.
std::string to_svg(const Timeline& timeline);

std::string to_events_csv(const Timeline& timeline);
std::string to_flows_csv(const Timeline& timeline);

// Where one lane of one hart spent its time, over all the cores that used it.
struct HartTime {
  struct Part {
    uint32_t name = 0;  // An index into Timeline::event_names.
    uint64_t count = 0;
    double cycles = 0;  // A moment counts towards the open range that began last.
  };

  uint32_t hart = 0, lane = 0, cores = 0;
  double span_cycles = 0;  // The sum of those cores' spans: the parts and the untraced cycles.
  double untraced_cycles = 0;
  std::vector<Part> parts;  // Longest first.
};

std::vector<HartTime> account_time(const Timeline& timeline);

// account_time() as a table, with what was dropped.
std::string to_summary(const Timeline& timeline);

// A warning for each name in a flow that no event has. Otherwise a misspelt name would silently lose its
// flows.
std::vector<std::string> describe_unknown_flow_names(const Timeline& timeline);

// A sentence, or nothing if no record was dropped.
std::string describe_dropped(const Timeline& timeline);

}  // namespace fttt::trace
