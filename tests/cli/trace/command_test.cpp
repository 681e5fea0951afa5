#include <glob.h>
#include <unistd.h>

#include <array>

#include "loader/npy/npy.hpp"
#include "runtime/cli/common/trace_file.hpp"
#include "tests/host/trace/recordings.hpp"
#include "tests/support/process.hpp"

namespace fttt::test {
namespace {

// Paths without ".npy".
std::vector<std::string> trace_cases() {
  glob_t found{};
  REQUIRE(glob(data_path("trace/*.npy").c_str(), 0, nullptr, &found) == 0);
  std::vector<std::string> stems{found.gl_pathv, found.gl_pathv + found.gl_pathc};
  globfree(&found);
  for (std::string& stem : stems) stem.resize(stem.rfind('.'));
  return stems;
}

TEST_CASE("every stored case gives its events and flows, and exports all of them") {
  const Scratch scratch;
  for (const std::string& stem : trace_cases()) {
    INFO(stem);
    const auto exported = [&](const std::string& name) {
      run_ok({"ft-trace", stem + ".npy", "-o", scratch / name});
      return read_text(scratch / name);
    };
    const std::string events = read_text(stem + ".events.csv");
    const std::string flows = read_text(stem + ".flows.csv");
    CHECK(exported("out.csv") == events);
    CHECK(exported("out.flows.csv") == flows);

    const std::string json = exported("out.json");
    CHECK(json_size(json, "/traceEvents") == occurrences(json, "\"ph\":"));
    CHECK(occurrences(json, R"("ph":"X")") == occurrences(events, "\nslice,"));
    CHECK(occurrences(json, R"("ph":"i")") == occurrences(events, "\ninstant,"));
    CHECK(occurrences(json, R"("ph":"f")") == occurrences(flows, "\n") - 1);
    const std::string svg = exported("OUT.SVG");
    CHECK(svg.ends_with("</svg>\n"));
    CHECK_FALSE(contains(svg, "nan"));
  }
}

TEST_CASE("ft-trace makes of ft-matmul's raw trace what ft-matmul makes directly") {
  const Scratch scratch;
  for (const char* name : {"run.npy", "direct.json"}) {
    run_ok({"ft-matmul", data_path("fttw/valid/v2-wide.fttw"), "blk.0.ffn_gate.weight", "--rows", "1",
            "--group", "1x2", "--trace", scratch / name});
  }
  run_ok({"ft-trace", scratch / "run.npy", "-o", scratch / "decoded.json"});
  CHECK(contains(read_text(scratch / "direct.json"), "\"multiply\""));
  CHECK(read_text(scratch / "decoded.json") == read_text(scratch / "direct.json"));
}

TEST_CASE("a saved raw trace is decoded with the names beside it") {
  const Scratch scratch;
  std::vector<Written> records;
  for (uint32_t i = 0; i < 50; ++i) add_range(records, i % 4, 1 + i % 3, 10 * i, 10 * i + 7);
  auto recording = record(2, 10, records);
  recording.names.clock_mhz = 800;
  const auto timeline = must(trace::decode(recording));
  must(cli::save_trace(scratch / "run.npy", recording, timeline));
  write_text(scratch / "names.json", R"({"events": {"1": "other"}})");

  CHECK(run_ok({"ft-trace", scratch / "run.npy"}) == trace::to_summary(timeline));
  const std::string report = run_ok({"ft-trace", scratch / "run.npy", "--json"});
  CHECK(json_number(report, "/clock_mhz") == 800);
  CHECK(json_number(report, "/dropped_records") == 100 - 4 * 10);
  CHECK(contains(run_ok({"ft-trace", scratch / "run.npy", "--names", scratch / "names.json"}), "other"));

  REQUIRE(unlink((scratch / "names.json").c_str()) == 0);
  REQUIRE(unlink((scratch / "run.names.json").c_str()) == 0);
  CHECK(contains(run_failing(0, {"ft-trace", scratch / "run.npy"}), "shown by number"));
}

TEST_CASE("ft-trace refuses bad input, writes nothing and keeps its inputs") {
  const Scratch scratch;
  const std::string good = scratch / "run.npy";
  const std::string names = scratch / "run.names.json";
  const std::string out = scratch / "out.svg";
  const auto recording = record(1, 2, {});
  must(cli::save_trace(good, recording, must(trace::decode(recording))));
  must(npy::write_int64(scratch / "odd.npy", std::array<uint64_t, 3>{1, 1, 3}, std::array<int64_t, 3>{}));
  must(npy::write_int64(scratch / "hollow.npy", std::array<uint64_t, 3>{4'000'000'000, 0, 2}, {}));
  write_text(scratch / "bad.json", "{");

  CHECK(contains(run_failing(2, {"ft-trace", good, "-o", scratch / "out.png"}), ".svg"));
  CHECK(contains(run_failing(1, {"ft-trace", scratch / "absent.npy", "-o", out}), "No such file"));
  CHECK(contains(run_failing(1, {"ft-trace", scratch / "odd.npy", "-o", out}), "shape (1, 1, 3)"));
  CHECK(
      contains(run_failing(1, {"ft-trace", scratch / "hollow.npy", "--names", names, "-o", out}), "0 harts"));
  CHECK(contains(run_failing(1, {"ft-trace", good, "--names", scratch / "bad.json", "-o", out}),
                 "bad.json: not JSON"));
  CHECK(contains(run_failing(1, {"ft-trace", good, "-o", names}), "overwritten"));
  const std::string copy = scratch / "copy.names.json";
  write_text(copy, read_text(names));
  CHECK(contains(run_failing(1, {"ft-trace", good, "--names", copy, "-o", scratch / "copy.npy"}),
                 "overwritten"));
  CHECK(read_text(names) == trace::names_to_json(recording.names));
  CHECK(access(out.c_str(), F_OK) != 0);
}

TEST_CASE("a flow that names no event is reported, also under --json") {
  const std::string slots = data_path("trace/nested.npy");
  CHECK(contains(run_ok({"ft-trace", slots}), "A flow names 'absent'"));
  CHECK(contains(run({"ft-trace", slots, "--json"}).err, "warning: A flow names 'absent'"));
}

}  // namespace
}  // namespace fttt::test
