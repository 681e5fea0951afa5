// A card's status for people.
#include "runtime/base/text.hpp"

#include <fmt/format.h>

#include "runtime/cli/info/status.hpp"

namespace fttt::cli {
namespace {

// One character for each router of the mesh.
std::vector<std::string> draw_mesh(const Survey& survey) {
  const Topology& topology = survey.topology;
  std::vector<std::string> mesh(hw::grid::mesh_height, std::string(hw::grid::mesh_width, ' '));
  const auto put = [&](MeshCoord at, char symbol) {
    if (at.y < mesh.size() && at.x < hw::grid::mesh_width) mesh[at.y][at.x] = symbol;
  };
  const auto put_bank = [&](uint32_t physical, char symbol) {
    const uint16_t x = hw::grid::bank_mesh_x[physical / hw::grid::banks_per_side];
    for (const uint16_t y : hw::grid::bank_mesh_y[physical % hw::grid::banks_per_side]) put({x, y}, symbol);
  };
  for (const uint16_t y : topology.rows) {
    for (const uint16_t x : hw::grid::tensix_x) put({x, y}, 'x');
    for (const uint16_t x : topology.mesh_columns) put({x, y}, '.');
  }
  for (const NocCoord core : survey.busy_cores) {
    if (const auto at = topology.mesh_of(core)) put(*at, '#');
  }
  for (const Bank& bank : topology.banks) put_bank(bank.physical, static_cast<char>('0' + bank.physical));
  for (const AbsentBank& bank : topology.absent_banks) put_bank(bank.physical, 'x');
  put({hw::grid::arc_x, hw::grid::arc_y}, 'A');
  put(topology.pcie_mesh, 'P');
  return mesh;
}

void print_map_row(const std::string& label, const std::vector<std::string>& cells) {
  std::string line = fmt::format("  {:>6}", label);
  for (const std::string& cell : cells) line += fmt::format("{:>3}", cell);
  fmt::print("{}\n", line.substr(0, line.find_last_not_of(' ') + 1));
}

void print_map(const Survey& survey) {
  const Topology& topology = survey.topology;
  std::vector<std::string> cells(hw::grid::mesh_width);
  for (size_t x = 0; x < cells.size(); ++x) cells[x] = std::to_string(x);
  print_map_row("mesh x", cells);
  const std::vector<std::string> mesh = draw_mesh(survey);
  for (size_t y = 0; y < mesh.size(); ++y) {
    for (size_t x = 0; x < cells.size(); ++x) cells[x] = mesh[y][x];
    print_map_row(fmt::format("y {:>2}", y), cells);
  }
  cells.assign(cells.size(), "");
  for (size_t i = 0; i < topology.columns.size(); ++i) {
    cells[topology.mesh_columns[i]] = std::to_string(topology.columns[i]);
  }
  print_map_row("core x", cells);
  fmt::print("  . idle   # busy   x harvested   0-7 physical DRAM bank   P PCIe   A management\n");
}

// A bank's number counts the working ones, as the API and ft-load do.
void print_banks(const Topology& topology) {
  for (size_t number = 0; number < topology.banks.size(); ++number) {
    const Bank& bank = topology.banks[number];
    fmt::print("  bank {}    physical {}: {}, at {} on NoC 0 and {} on NoC 1\n", number, bank.physical,
               format_bytes(topology.bank_bytes), to_string(bank.noc0), to_string(bank.noc1));
  }
  for (const AbsentBank& bank : topology.absent_banks) {
    fmt::print("  left out  physical {}: {}\n", bank.physical, state_of(bank));
  }
}

void field(std::string_view name, const std::string& value) {
  fmt::print("  {:<10}{}\n", name, value.empty() ? "unknown" : printable(value));
}

// A line that is made of the values that are known.
class Clauses {
 public:
  template <class T>
  Clauses& add(std::string_view format, const std::optional<T>& value) {
    if (value) text_ += (text_.empty() ? "" : ", ") + fmt::format(fmt::runtime(format), *value);
    return *this;
  }
  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

std::string text_of(const DramUse& dram) {
  return fmt::format("{} by {} staged model{}, {} by the owner; {} free", format_bytes(dram.staged_bytes),
                     dram.models, dram.models == 1 ? "" : "s", format_bytes(dram.owner_bytes),
                     format_bytes(dram.free_bytes));
}

std::string text_of(const Owner& owner) {
  std::string text;
  for (const auto& [pid, name] : owner.processes)
    text +=
        fmt::format("{}{}{}", text.empty() ? "process " : " or ", pid, name.empty() ? "" : " (" + name + ")");
  return text.empty() ? "a process that is not visible from here" : text;
}

std::string text_of(const Throttling& throttling) {
  if (throttling.cause.empty()) return "no";
  return fmt::format("to {} MHz, by {}", throttling.limit_mhz, throttling.cause);
}

std::string text_of(const std::vector<DramErrors>& banks) {
  std::string text;
  for (const DramErrors& bank : banks) {
    text += fmt::format("{}physical bank {}: {} reads and {} writes corrected{}", text.empty() ? "" : "; ",
                        bank.physical, bank.corrected_reads, bank.corrected_writes,
                        bank.uncorrected_read || bank.uncorrected_write ? ", and some not" : "");
  }
  return text.empty() ? "none in DRAM" : text;
}

void print_health(const Health& health) {
  field("heat", Clauses{}
                    .add("chip {:.1f} C", health.chip_celsius)
                    .add("limit {} C", health.throttle_celsius)
                    .add("DRAM {} C", health.dram_celsius)
                    .add("fan {} rpm", health.fan_rpm)
                    .text());
  field("power", Clauses{}
                     .add("board {} W", health.board_watts)
                     .add("limit {} W", health.board_limit_watts)
                     .add("cores {} W", health.core_watts)
                     .text());
  field("throttled", health.throttling ? text_of(*health.throttling) : "");
  field("errors", health.dram_errors ? text_of(*health.dram_errors) : "");
}

void print_self_test(const CardStatus& status, const SelfTestReport& test) {
  constexpr size_t tags_per_line = 6;
  const Topology& topology = status.survey.topology;
  fmt::print("\n");
  field("self-test", test.faults.empty() ? "passed" : "FAILED");
  field("library", "libfttt " FTTT_VERSION " on " + describe_host());
  field("cores",
        fmt::format("{} of {} passed{}, with {} of L1 tested", test.cores_passed, topology.core_count(),
                    test.clock_mhz == 0 ? "" : fmt::format(" at {} MHz", test.clock_mhz),
                    format_bytes(test.l1_bytes)));
  field("banks", fmt::format("{} of {} passed, with {} tested", test.banks_passed, topology.banks.size(),
                             format_bytes(test.dram_bytes)));
  for (const auto& [part, what] : test.faults) field("fault", fmt::format("{}: {}", part, what));
  for (const std::string& warning : test.warnings) field("warning", warning);
  std::vector<std::string> tags;
  for (const auto& [tag, value] : status.telemetry) tags.push_back(fmt::format("{:>2}={:08x}", tag, value));
  for (size_t first = 0; first < tags.size(); first += tags_per_line) {
    const auto line = std::span{tags}.subspan(first, std::min(tags_per_line, tags.size() - first));
    field(first == 0 ? "telemetry" : "", fmt::format("{}", fmt::join(line, " ")));
  }
}

}  // namespace

void print_card(const CardStatus& status) {
  const Survey& survey = status.survey;
  const Topology& topology = survey.topology;
  const HostLink& link = survey.link;
  field("board", topology.board);
  field("firmware", topology.firmware);
  field("clock", topology.clock_mhz == 0 ? "" : fmt::format("{} MHz", topology.clock_mhz));
  if (link.pci_address.empty()) {
    field("driver", "none: the chip is simulated");
  } else {
    field("driver", link.driver);
    field("PCIe",
          link.pci_address + (link.speed.empty() ? "" : fmt::format(", {} x{}", link.speed, link.lanes)));
    field("NUMA node", link.numa_node ? std::to_string(*link.numa_node) : "");
    field("IOMMU", link.iommu);
  }
  field("cores", fmt::format("{} in {} rows and {} columns, {} busy", topology.core_count(),
                             topology.rows.size(), topology.columns.size(), survey.busy_cores.size()));
  field("DRAM",
        fmt::format("{} in {} banks", format_bytes(uint64_t{topology.bank_bytes} * topology.banks.size()),
                    topology.banks.size()));
  field("in use", status.dram ? text_of(*status.dram) : "");
  field("owner", status.owner ? text_of(*status.owner) : "none");
  print_health(status.health);
  fmt::print("\n");
  print_map(survey);
  fmt::print("\n");
  print_banks(topology);
  fmt::print("\n");
  for (const std::string& problem : survey.problems) field("problem", problem);
  if (survey.problems.empty()) field("problems", "none");
  if (status.self_test) print_self_test(status, *status.self_test);
}

}  // namespace fttt::cli
