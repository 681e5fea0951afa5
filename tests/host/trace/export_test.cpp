#include "runtime/trace/rows.hpp"
#include "tests/host/trace/any_records.hpp"
#include "tests/support/process.hpp"

namespace fttt::test {
namespace {

TEST_CASE("rows hold every event once, and their ranges never cross") {
  check_property(50, [] {
    const auto timeline = must(trace::decode(record(2, max_random_records, *any_records())));
    std::vector<int> seen(timeline.events.size());
    int crossings = 0;
    for (const trace::Row& row : trace::arrange_rows(timeline)) {
      for (const trace::Row::Item& item : row.items) {
        const trace::Event& a = timeline.events[item.event];
        seen[item.event] += a.track == row.track;
        for (const trace::Row::Item& other : row.items) {
          const trace::Event& b = timeline.events[other.event];
          crossings += a.start_cycles < b.start_cycles && b.start_cycles < a.end_cycles() &&
                       a.end_cycles() < b.end_cycles();
        }
      }
    }
    RC_ASSERT(crossings == 0);
    RC_ASSERT(seen == std::vector<int>(timeline.events.size(), 1));
  });
}

TEST_CASE("each cycle is counted once, towards the innermost range") {
  const std::vector<Written> records{
      {.hart = 0, .id = 9, .kind = instant_record, .cycles = 0},
      {.hart = 1, .id = 1, .kind = begin_record, .cycles = 100},
      {.hart = 1, .id = 3, .kind = begin_record, .cycles = 200},
      {.hart = 1, .id = 3, .kind = end_record, .cycles = 900},
      {.hart = 1, .id = 1, .kind = end_record, .cycles = 1000},
  };
  auto recording = record(1, 4, records);
  recording.names.clock_mhz = 1000;
  const std::string summary = trace::to_summary(must(trace::decode(recording)));
  CHECK(
      summary.ends_with("hart 1            70.0%      700 ns        1  wait\n"
                        "                  20.0%      200 ns        1  read\n"
                        "                  10.0%      100 ns           (untraced)\n"));

  check_property(50, [] {
    for (const auto& time :
         trace::account_time(must(trace::decode(record(2, max_random_records, *any_records()))))) {
      double total = time.untraced_cycles;
      for (const auto& part : time.parts) total += part.cycles;
      RC_ASSERT(total == time.span_cycles);
    }
  });
}

TEST_CASE("Chrome JSON has ranges in microseconds, and an arrow from end to start") {
  std::vector<Written> records;
  add_range(records, 0, 1, 5000, 5675);
  add_range(records, 1, 2, 6350, 9050);
  auto recording = record(1, 2, records);
  recording.names.cores = {{3, 4}};
  const std::string json = trace::to_chrome_json(must(trace::decode(recording)));
  const auto entry = [&](int index) { return json_at(json, fmt::format("/traceEvents/{}", index)); };
  CHECK(json_at(entry(0), "/args/name") == "core 0 (3, 4)");
  CHECK(
      entry(7) ==
      R"({"args":{"cycles":2700,"payload":0},"cat":"fttt","dur":2.0,"name":"multiply","ph":"X","pid":1,"tid":3,"ts":1.0})");
  CHECK(entry(8) == R"({"cat":"flow","id":1,"name":"read","ph":"s","pid":1,"tid":2,"ts":0.5})");
  CHECK(entry(9) == R"({"bp":"e","cat":"flow","id":1,"name":"read","ph":"f","pid":1,"tid":3,"ts":1.0})");
}

TEST_CASE("names stay text in every export") {
  std::vector<Written> records;
  add_range(records, 0, 1, 0, 1000);
  auto recording = record(1, 2, records);
  const std::string name = "=A1,\"<b>&\n\x1b";
  recording.names.events[1] = recording.names.title = name;
  recording.names.harts.assign(5, name);
  const auto timeline = must(trace::decode(recording));

  CHECK(contains(trace::to_events_csv(timeline), ",\"'=A1,\"\"<b>&\n\\u001b\",0,1000,"));
  CHECK(json_at(trace::to_chrome_json(timeline), "/traceEvents/4/name") == name);
  const std::string svg = trace::to_svg(timeline);
  CHECK(contains(svg, "=A1,&#34;&#60;b&#62;&#38;\\n\\u001b"));
  CHECK_FALSE(contains(svg, "<b>"));
  CHECK_FALSE(contains(svg + trace::to_summary(timeline), "\x1b"));
}

TEST_CASE("no name in a CSV file is a formula or steers a terminal") {
  std::vector<Written> records;
  add_range(records, 0, 1, 0, 1000);
  auto recording = record(1, 2, records);
  const std::vector<std::pair<std::string, std::string>> cases{{" =1+1", "' =1+1"},
                                                               {"\n @a", "\"'\n @a\""},
                                                               {"\u00a0-1", "'\u00a0-1"},
                                                               {"\uff1d1", "'\uff1d1"},
                                                               {"a;=1", "\"a;=1\""},
                                                               {"\r=1", "\\r=1"},
                                                               {" a-b", " a-b"},
                                                               {"", ""},
                                                               {"\x1b[2J\u009b", "\\u001b[2J\\u009b"}};
  for (const auto& [name, field] : cases) {
    recording.names.events[1] = name;
    recording.names.flows = {{name, name}};
    const auto timeline = must(trace::decode(recording));
    CHECK(trace::to_events_csv(timeline).ends_with("\nslice,0,0,0," + field + ",0,1000,0\n"));
    CHECK(trace::to_flows_csv(timeline).ends_with(fmt::format("\n{0},0,0,0,1000,{0},0,0,0\n", field)));
  }
}

TEST_CASE("a picture of many cores labels each, and only the first in detail") {
  for (const uint32_t cores : {8, 64}) {
    std::vector<Written> records;
    for (uint32_t row = 0; row < cores * 5; ++row) {
      records.push_back({.core = row / 5, .hart = row % 5, .id = 1, .kind = begin_record, .cycles = 0});
      records.push_back({.core = row / 5, .hart = row % 5, .id = 1, .kind = end_record, .cycles = 100});
    }
    const std::string svg = trace::to_svg(must(trace::decode(record(cores, 2, records))));
    CHECK(occurrences(svg, "<title>read: 100 cycles") == cores * 5);
    CHECK(occurrences(svg, ">core ") == cores);
    CHECK(occurrences(svg, ">hart 0<") == (cores == 8 ? 8 : 2));
  }
}

}  // namespace
}  // namespace fttt::test
