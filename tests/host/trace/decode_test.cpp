#include <fttt/trace.h>

#include <algorithm>

#include "tests/host/trace/any_records.hpp"

namespace fttt::test {
namespace {

// The events' CSV by the rule as it is worded, with one search backwards for each end.
std::string dull_events_csv(std::vector<Written> records, const trace::Names& names) {
  std::stable_sort(records.begin(), records.end(), [](const Written& a, const Written& b) {
    return a.core * 5 + a.hart < b.core * 5 + b.hart;
  });
  std::string csv = "kind,core,hart,lane,name,start_cycles,duration_cycles,payload\n";
  std::vector<bool> closed(records.size());
  for (size_t i = 0; i < records.size(); ++i) {
    const Written& last = records[i];
    const Written* first = last.kind == instant_record ? &last : nullptr;
    for (size_t j = i; last.kind == end_record && first == nullptr && j-- > 0;) {
      const Written& other = records[j];
      if (closed[j] || other.kind != begin_record || other.id != last.id) continue;
      if (other.core != last.core || other.hart != last.hart || other.lane != last.lane) continue;
      closed[j] = true;
      first = &other;
    }
    if (first == nullptr) continue;
    int64_t origin = last.cycles;
    for (const Written& other : records)
      origin = other.core == last.core ? std::min(origin, other.cycles) : origin;
    csv += fmt::format("{},{},{},{},{},{},{},{}\n", first == &last ? "instant" : "slice", last.core,
                       last.hart, last.lane, names.events.at(last.id), first->cycles - origin,
                       last.cycles - first->cycles, first->payload);
  }
  return csv;
}

TEST_CASE("random records decode as a plain search does") {
  check_property(100, [] {
    const auto records = *any_records();
    const auto recording = record(2, max_random_records, records);
    RC_ASSERT(trace::to_events_csv(must(trace::decode(recording))) ==
              dull_events_csv(records, recording.names));
  });
}

TEST_CASE("a full buffer decodes and says how much was dropped") {
  std::vector<Written> records;
  for (int i = 0; i < 10; ++i) add_range(records, 1, 1, 10 * i, 10 * i + 5);
  const auto timeline = must(trace::decode(record(1, 7, records)));
  CHECK(timeline.events.size() == 3);
  CHECK(timeline.dropped_records == 13);
  CHECK(contains(trace::to_summary(timeline), "Dropped 13 records: 1 hart ran out of room after 7"));
  CHECK(contains(trace::to_svg(timeline), "Dropped 13 records"));
}

TEST_CASE("flows join names, whichever ids carry them") {
  std::vector<Written> records;
  add_range(records, 0, 4, 0, 10);
  add_range(records, 0, 1, 10, 20);
  add_range(records, 1, 9, 30, 40);
  add_range(records, 2, 9, 25, 26);
  auto recording = record(1, 4, records);
  recording.names.events[4] = "read";
  recording.names.flows = {{"read", "9"}};
  CHECK(trace::to_flows_csv(must(trace::decode(recording)))
            .ends_with("\nread,0,0,0,10,9,2,0,25\nread,0,0,0,20,9,1,0,30\n"));
}

TEST_CASE("the summary points out a flow whose name no event has") {
  auto recording = record(1, 2, {});
  CHECK_FALSE(contains(trace::to_summary(must(trace::decode(recording))), "A flow names"));
  recording.names.flows[0].to = "Multiply ";
  CHECK(contains(trace::to_summary(must(trace::decode(recording))),
                 "A flow names 'Multiply ', but no event does."));
}

TEST_CASE("impossible clocks and another trace's names are refused") {
  std::vector<Written> records;
  add_range(records, 0, 1, INT64_MIN, INT64_MAX);
  CHECK(contains(error_of(trace::decode(record(1, 2, records))).message, "damaged"));
  auto recording = record(2, 2, {});
  recording.names.cores = {{1, 2}};
  CHECK(contains(error_of(trace::decode(recording)).message, "list 1 cores but the trace has 2"));
}

TEST_CASE("a names file of version 1 keeps its meaning") {
  const std::string stored = R"({
  "version": 1,
  "title": "a \"launch\"",
  "clock_mhz": 800.5,
  "events": {
    "2": "multiply",
    "10": "read"
  },
  "flows": [
    ["read", "multiply"]
  ],
  "harts": [
    "BRISC"
  ],
  "cores": [
    [14, 2]
  ]
}
)";
  const trace::Names names = must(trace::parse_names(stored));
  CHECK(names.events.at(10) == "read");
  CHECK(names.clock_mhz == 800.5);
  CHECK(names.cores.at(0).x == 14);
  CHECK(trace::names_to_json(names) == stored);
  CHECK(must(trace::parse_names("\xef\xbb\xbf{\"events\": {},\r\n\"later\": 1}")).clock_mhz == 1350);
}

TEST_CASE("a name may be as long as the limit") {
  const std::string name(1024, 'n');
  CHECK(must(trace::parse_names(R"({"events": {"7": ")" + name + "\"}}")).events.at(7) == name);
}

TEST_CASE("a malformed names file is refused with its cause") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "not JSON"},
      {"{\n\"events\": {},}", "line 2"},
      {"[]", "needs \"events\""},
      {R"({"traceEvents": []})", "needs \"events\""},
      {R"({"events": {"read": 1}})", "id 'read' is not"},
      {R"({"events": {"16777216": "a"}})", "0 to 16777215"},
      {R"({"events": {"1": 1}})", "not a string"},
      {R"({"events": {"1": "a", "01": "b"}})", "named twice"},
      {R"({"events": {}, "flows": ["a", "b"]})", "\"flows\" is not a list like"},
      {R"({"events": {}, "cores": [[1, -2]]})", "\"cores\" is not"},
      {R"({"events": {}, "clock_mhz": 0})", "\"clock_mhz\" is not"},
      {R"({"events": {"7": ")" + std::string(1025, 'n') + "\"}}",
       "event 7 has 1025 bytes, and the limit is 1024"},
      {R"({"events": {}, "harts": ["a", ")" + std::string(1025, 'n') + "\"]}", "hart 1 has 1025 bytes"},
      {R"({"version": 2})", "upgrade libfttt"},
      {R"({"events": {}, "title": )" + std::string(50'000, '[') + std::string(50'000, ']') + "}",
       "\"title\" is not"},
      {std::string(2 << 20, '['), "limit of 1.00 MiB"},
  };
  for (const auto& [json, cause] : cases) {
    const std::string message = error_of(trace::parse_names(json)).message;
    CHECK_MESSAGE(contains(message, cause), message);
  }
}

TEST_CASE("the C interface gives events, flows and text") {
  std::vector<Written> records;
  add_range(records, 1, 1, 1000, 1100);
  add_range(records, 3, 2, 1150, 3850);
  const auto recording = record(1, 2, records);
  const std::string names = trace::names_to_json(recording.names);
  ft_tt_trace* trace = nullptr;
  CHECK(ft_tt_trace_decode(recording.slots.data(), ~0U, ~0U, ~0U, nullptr, &trace) == FT_TT_EINVAL);
  CHECK(ft_tt_trace_decode(recording.slots.data(), 1, 5, 2, "{", &trace) == FT_TT_EINVAL);
  REQUIRE(ft_tt_trace_decode(recording.slots.data(), 1, 5, 2, names.c_str(), &trace) == FT_TT_OK);

  ft_tt_trace_info info{};
  info.size = sizeof info;
  REQUIRE(ft_tt_trace_get_info(trace, &info) == FT_TT_OK);
  CHECK(info.events == 2);
  CHECK(info.flows == 1);
  CHECK(std::equal(recording.slots.begin(), recording.slots.end(), info.slots));

  uint64_t from = 9;
  uint64_t to = 9;
  REQUIRE(ft_tt_trace_get_flow(trace, 0, &from, &to) == FT_TT_OK);
  CHECK(from == 0);
  ft_tt_trace_event event{};
  event.size = sizeof event;
  REQUIRE(ft_tt_trace_get_event(trace, to, &event) == FT_TT_OK);
  CHECK(std::string{event.name} == "multiply");
  CHECK(event.hart == 3);
  CHECK(event.start_cycles == 150);
  CHECK(ft_tt_cycles_to_us(event.duration_cycles, info.clock_mhz) == 2);
  CHECK(ft_tt_trace_get_event(trace, 2, &event) == FT_TT_EINVAL);
  CHECK(ft_tt_trace_get_flow(trace, 1, &from, &to) == FT_TT_EINVAL);

  const char* text = nullptr;
  uint32_t kind = FT_TT_TRACE_SUMMARY;
  for (const char* start :
       {"2 events", "{\"displayTimeUnit", "<svg", "kind,", "from_name,", "{\n  \"version"}) {
    REQUIRE(ft_tt_trace_get_text(trace, kind++, &text) == FT_TT_OK);
    CHECK(std::string_view{text}.starts_with(start));
  }
  CHECK(ft_tt_trace_get_text(trace, kind, &text) == FT_TT_EINVAL);
  ft_tt_trace_close(trace);
}

}  // namespace
}  // namespace fttt::test
