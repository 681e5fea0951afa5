// ft-bench silicon: the fake's clock against published measurements of a real chip.
#include <algorithm>
#include <cmath>
#include <map>

#include "tests/support/process.hpp"
#include "tests/support/support.hpp"

namespace fttt::test {
namespace {

struct ProbeRow {
  std::string name;
  double error;
  bool fitted, set_aside;

  bool is_inside_a_core() const { return name.find("noc:") == name.npos && name.find("dram:") == name.npos; }
};

const std::string& silicon_json() {
  static const std::string json = run_ok({"ft-bench", "silicon", "--json"});
  return json;
}

const std::vector<ProbeRow>& probe_rows() {
  static const std::vector<ProbeRow> rows = [] {
    const std::string& json = silicon_json();
    std::vector<ProbeRow> found;
    for (size_t index = 0, count = json_size(json, "/probes"); index < count; ++index) {
      const std::string probe = json_at(json, fmt::format("/probes/{}", index));
      const std::string name = json_at(probe, "/name");
      CHECK(json_at(probe, "/source").size() > 10);
      found.push_back({name, std::abs(json_number(probe, "/modelled") / json_number(probe, "/published") - 1),
                       json_at(probe, "/fitted") == "true", json_at(probe, "/set_aside") == "true"});
    }
    return found;
  }();
  return rows;
}

}  // namespace

TEST_CASE(
    "silicon: the probes inside a core are within 7% of the published figures, but for the known misses") {
  const std::map<std::string, double> known_misses = {
      {"hart: a flag in L1 reaches another hart", 0.12},
      {"matrix unit: sums in replays of 2", 0.26},
      {"matrix unit: a sum, 4 NOPs and a vector load of it", 0.34},
      {"packer: fp32 while the core writes to itself", 0.11},
      {"packer: fp32 while a neighbour writes this L1", 0.09}};
  size_t probes = 0, set_aside = 0;
  for (const ProbeRow& row : probe_rows()) {
    if (!row.is_inside_a_core()) continue;
    INFO(row.name);
    CHECK(row.error <= (known_misses.contains(row.name) ? known_misses.at(row.name) : 0.07));
    ++probes;
    set_aside += row.set_aside ? 1 : 0;
  }
  CHECK(probes >= 68);
  CHECK(set_aside >= 17);
}

TEST_CASE("silicon: the probes of the NoC and DRAM are within 7%, but for the known misses") {
  const std::map<std::string, double> known_misses = {{"dram: four streams of 2 KiB reads", 0.13},
                                                      {"dram: twelve aligned streams of 1 KiB reads", 0.18}};
  size_t probes = 0;
  for (const ProbeRow& row : probe_rows()) {
    if (row.is_inside_a_core()) continue;
    INFO(row.name);
    CHECK(row.error <= (known_misses.contains(row.name) ? known_misses.at(row.name) : 0.07));
    ++probes;
  }
  CHECK(probes >= 27);
}

TEST_CASE("silicon: the summary is that of the probes set aside, none of which is fitted") {
  const auto summary = [](const char* key) {
    return json_number(silicon_json(), fmt::format("/set_aside/{}", key));
  };
  std::vector<double> errors;
  for (const ProbeRow& row : probe_rows()) {
    CHECK_FALSE((row.set_aside && row.fitted));
    if (row.set_aside) errors.push_back(row.error);
  }
  const auto share = [&](const auto& holds) {
    return static_cast<double>(std::ranges::count_if(errors, holds)) / static_cast<double>(errors.size());
  };
  constexpr double rounding = 1e-9;
  CHECK(summary("count") == errors.size());
  for (const auto& [key, part] :
       {std::pair{"median_error", 0.5}, {"percentile_90_error", 0.9}, {"worst_error", 1.0}}) {
    const double limit = summary(key);
    CHECK(share([&](double error) { return error <= limit + rounding; }) >= part);
    CHECK(share([&](double error) { return error < limit - rounding; }) <= part);
  }
  CHECK(summary("median_error") <= 0.05);
}

}  // namespace fttt::test
