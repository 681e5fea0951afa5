// The timing model, through ft-bench, against figures that others measured on silicon.
#include <algorithm>
#include <cmath>
#include <map>
#include <sstream>

#include "tests/support/process.hpp"
#include "tests/support/support.hpp"

namespace fttt::test {
namespace {

const std::string noc_header = "op,memory,noc,same_axis,destinations,loopback,transactions,bytes_each";

Outcome bench_noc(std::string_view csv, bool json = false) {
  const Scratch scratch;
  write_text(scratch / "rows.csv", csv);
  std::vector<std::string> command = {"ft-bench", "noc", scratch / "rows.csv"};
  if (json) command.emplace_back("--json");
  return run(command);
}

double modelled_in(const Outcome& outcome, size_t row) {
  return json_number(outcome.out, fmt::format("/rows/{}/modelled_cycles", row));
}

}  // namespace

TEST_CASE("NoC experiments take about the cycles that they took on silicon") {
  // From tt-metal's noc_latencies.yaml, for Blackhole.
  const std::pair<std::string, double> measured[] = {
      {"read,l1,1,0,1,0,1,64", 373},           {"read,l1,1,1,1,0,1,64", 226},
      {"read,l1,1,0,1,0,256,64", 9280},        {"read,l1,1,0,1,0,16,65536", 17402},
      {"write,l1,0,1,1,0,1,16384", 484},       {"write,l1,0,0,1,0,256,2048", 9070},
      {"read,dram_sharded,0,0,1,0,1,64", 481}, {"read,dram_sharded,0,0,1,0,16,16384", 6074},
      {"multicast,l1,0,1,4,0,1,2048", 648},    {"multicast,l1,0,1,4,0,16,16384", 9041},
      {"multicast,l1,0,1,110,1,1,64", 779}};
  std::string csv = noc_header;
  for (const auto& [row, cycles] : measured) csv += "\n" + row;
  const Outcome outcome = bench_noc(csv, true);
  for (size_t row = 0; row < std::size(measured); ++row) {
    INFO(measured[row].first);
    CHECK(std::abs(modelled_in(outcome, row) / measured[row].second - 1) < 0.05);
  }
}

TEST_CASE(
    "every class of the published NoC measurements is within 5% at the median and 15% at the 90th "
    "percentile") {
  enum Column { op = 0, memory = 1, loopback = 5, total_cycles = 8, modelled_cycles = 9 };
  std::istringstream lines{run_ok({"ft-bench", "noc", data_path("silicon/noc_latencies.csv")})};
  std::map<std::string, std::vector<double>> classes;
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with('#') || line.starts_with(noc_header)) continue;
    std::istringstream row{line};
    std::vector<std::string> cells;
    for (std::string cell; std::getline(row, cell, ',');) cells.push_back(cell);
    classes[fmt::format("{} {} {}", cells.at(op), cells.at(memory), cells.at(loopback))].push_back(
        std::abs(std::stod(cells.at(modelled_cycles)) / std::stod(cells.at(total_cycles)) - 1));
  }
  CHECK(classes.size() == 7);
  for (auto& one : classes) {
    INFO(one.first);
    std::vector<double>& errors = one.second;
    std::ranges::sort(errors);
    CHECK(errors[errors.size() / 2] < 0.05);
    CHECK(errors[errors.size() * 9 / 10] < 0.15);
  }
}

TEST_CASE("the three ways of reading all of DRAM are within 5% of the published rates") {
  const std::string json = run_ok({"ft-bench", "dram", "--json"});
  const double published[] = {188, 344, 500};
  for (size_t index = 0; index < std::size(published); ++index) {
    const double modelled = json_number(json, fmt::format("/patterns/{}/modelled_gb_per_s", index));
    CHECK(std::abs(modelled / published[index] - 1) < 0.05);
    CHECK(modelled < 512);
  }
}

TEST_CASE("ft-bench noc prints the file with one more column, however it was saved") {
  const std::string row = "write,l1,0,0,1,0,4,512";
  const auto cycles = static_cast<int>(modelled_in(bench_noc(noc_header + "\n" + row, true), 0));
  const std::string printed =
      bench_noc(fmt::format("# a, b\n{},total_cycles\n{},n/a\n", noc_header, row)).out;
  CHECK(printed ==
        fmt::format("# a, b\n{},total_cycles,modelled_cycles\n{},n/a,{}\n", noc_header, row, cycles));
  CHECK(bench_noc(printed).out == printed);
  std::string tabbed = printed + ",,,,,,,,,\n";
  std::ranges::replace(tabbed, ',', '\t');
  CHECK(bench_noc(tabbed).out == tabbed);

  const std::string spreadsheet =
      "\xEF\xBB\xBF\"# "
      "note\";;\r\nBytes_Each;Op;memory;noc;same_axis;destinations;loopback;transactions;note\r\n"
      ";;;;;;;;\r\n\"512\"; Write ;L1;0;FALSE;1.0;0e+00;4;\"a;\x1b\"\r\n";
  CHECK(bench_noc(spreadsheet).out.ends_with(fmt::format(";4;\"a;\\u001b\";{}\n", cycles)));
}

TEST_CASE("ft-bench noc names the line and the cause of a bad row, and prints nothing") {
  const std::pair<std::string, std::string> causes[] = {
      {"copy,l1,0,0,1,0,1,64", "line 3: op is 'copy'"},
      {"read,l1,2,0,1,0,1,64", "line 3: noc is '2'"},
      {"read,l1,0,0,1,0,1,0", "line 3: bytes_each is '0'"},
      {"read,l1,0,0,1,0,1,1.000", "line 3: bytes_each is '1.000'"},
      {"read,l1,0,0,1,0,1", "line 3 has 7 cells"},
      {"read,l1,0,0,1,0,1,\"6\n4\"", "line 3 leaves a quote open"},
      {"read,l1,0,0,4,0,1,64", "only a multicast"},
      {"read,l1,0,0,1,0,16384,1048576", "fewer transactions"},
      {"multicast,l1,0,0,13,0,1,64", "no rectangle"},
      {"multicast,dram_sharded,0,0,4,0,1,64", "only go to l1"}};
  for (const auto& [row, cause] : causes) {
    const Outcome outcome = bench_noc(fmt::format("{}\nread,l1,0,0,1,0,1,64\n{}\n", noc_header, row));
    INFO(outcome.err);
    CHECK(outcome.status == 1);
    CHECK(outcome.out.empty());
    CHECK(contains(outcome.err, cause));
  }
  CHECK(contains(bench_noc("").err, "no header"));
  CHECK(contains(bench_noc("op,memory\n").err, "no column named 'noc'"));
}

}  // namespace fttt::test
