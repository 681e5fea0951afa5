// ft-info: boards, grid map, banks, and what is wrong with the set-up.
#include <algorithm>

#include "runtime/base/text.hpp"
#include "runtime/cli/common/command.hpp"
#include "runtime/cli/common/device_spec.hpp"
#include "runtime/cli/common/json.hpp"
#include "runtime/noc/survey.hpp"

namespace fttt {
namespace {

using cli::Json;

std::vector<uint16_t> harvested_columns(const Topology& topology) {
  std::vector<uint16_t> columns;
  std::set_difference(std::begin(hw::grid::tensix_x), std::end(hw::grid::tensix_x),
                      topology.mesh_columns.begin(), topology.mesh_columns.end(),
                      std::back_inserter(columns));
  return columns;
}

const char* state_of(const AbsentBank& bank) {
  switch (bank.cause) {
    case AbsentBank::Cause::fused_off:
      return "fused off";
    case AbsentBank::Cause::untrained:
      return "not trained";
    default:
      return "failed";
  }
}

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

void print_survey(const Survey& survey) {
  const Topology& topology = survey.topology;
  const HostLink& link = survey.link;
  const auto field = [](std::string_view name, const std::string& value) {
    fmt::print("  {:<10}{}\n", name, value.empty() ? "unknown" : printable(value));
  };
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
  fmt::print("\n");
  print_map(survey);
  fmt::print("\n");
  print_banks(topology);
  fmt::print("\n");
  for (const std::string& problem : survey.problems) field("problem", problem);
  if (survey.problems.empty()) field("problems", "none");
}

Json json_of(NocCoord coord) { return {coord.x, coord.y}; }
Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json json_of(const SurveyedCard& card) {
  if (!card.survey) return {{"device", card.spec}, {"problems", Json::array({card.survey.error().message})}};
  const auto& [topology, link, busy_cores, problems] = *card.survey;
  Json busy = Json::array();
  for (const NocCoord core : busy_cores) busy.push_back(json_of(core));
  Json banks = Json::array();
  for (size_t number = 0; number < topology.banks.size(); ++number) {
    const Bank& bank = topology.banks[number];
    banks.push_back({{"bank", bank.physical},
                     {"working_bank", number},
                     {"bytes", topology.bank_bytes},
                     {"noc0", json_of(bank.noc0)},
                     {"noc1", json_of(bank.noc1)}});
  }
  Json absent = Json::array();
  for (const AbsentBank& bank : topology.absent_banks) {
    absent.push_back({{"bank", bank.physical}, {"state", state_of(bank)}});
  }
  const Json pcie = {{"address", link.pci_address}, {"speed", text_or_null(link.speed)},
                     {"lanes", link.lanes},         {"max_speed", text_or_null(link.max_speed)},
                     {"max_lanes", link.max_lanes}, {"large_windows", link.large_windows}};
  return {{"device", card.spec},
          {"board", topology.board},
          {"firmware", text_or_null(topology.firmware)},
          {"driver", text_or_null(link.driver)},
          {"clock_mhz", topology.clock_mhz},
          {"pcie", link.pci_address.empty() ? Json() : pcie},
          {"numa_node", link.numa_node},
          {"iommu", text_or_null(link.iommu)},
          {"cores", topology.core_count()},
          {"columns", topology.columns},
          {"rows", topology.rows},
          {"harvested_columns", harvested_columns(topology)},
          {"busy_cores", busy},
          {"banks", banks},
          {"absent_banks", absent},
          {"problems", problems}};
}

Result<void> show(const std::optional<std::string>& spec, bool as_json) {
  const std::vector<SurveyedCard> cards =
      spec ? std::vector<SurveyedCard>{{*spec, survey(FT_TRY(find_slot(cli::spec_for_looking(*spec))))}}
           : survey_host(linux_system());
  if (cards.empty()) {
    return fail(Errc::no_device, "this host has no Tenstorrent card; to run without one, use --device fake");
  }
  if (std::none_of(cards.begin(), cards.end(),
                   [](const SurveyedCard& card) { return card.survey.has_value(); })) {
    return Failure{cards.front().survey.error()};
  }
  if (as_json) {
    Json list = Json::array();
    for (const SurveyedCard& card : cards) list.push_back(json_of(card));
    cli::print({{"cards", list}});
    return {};
  }
  for (const SurveyedCard& card : cards) {
    fmt::print("{}{}\n", &card == cards.data() ? "" : "\n", printable(card.spec));
    if (card.survey) {
      print_survey(*card.survey);
    } else {
      fmt::print("  problem   {}\n", printable(card.survey.error().message));
    }
  }
  return {};
}

}  // namespace
}  // namespace fttt

int main(int argc, char** argv) {
  fttt::cli::Command command{
      "ft-info",
      "Describe Blackhole cards, and what is wrong with their set-up.\n\n"
      "It shows every card of this host, or only the device that --device or $FTTT_DEVICE names. It takes no "
      "lock and writes to no core or bank, so it may run beside a card's owner. A busy core is one that runs "
      "firmware, whether or not it has work. The clock is the present one, which is lower while nobody owns "
      "the card. Banks are numbered as ft-load and the API count the working ones, and each also has a "
      "physical number. The exit status is 1 if no card could be opened."};
  command.example("ft-info", "Describe every card.");
  command.example("ft-info --device fake:board=p100a", "Describe a simulated p100a.");
  std::string spec;
  const CLI::Option* device = fttt::cli::add_device_option(command, spec);
  return command.run(argc, argv, [&] {
    return fttt::show(device->count() != 0 ? std::optional{spec} : std::nullopt, command.json());
  });
}
