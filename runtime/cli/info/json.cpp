// A card's status for programs. docs/json.md lists the keys.
#include <algorithm>

#include "runtime/cli/info/status.hpp"

namespace fttt::cli {
namespace {

std::vector<uint16_t> harvested_columns(const Topology& topology) {
  std::vector<uint16_t> columns;
  std::set_difference(std::begin(hw::grid::tensix_x), std::end(hw::grid::tensix_x),
                      topology.mesh_columns.begin(), topology.mesh_columns.end(),
                      std::back_inserter(columns));
  return columns;
}

Json json_of(NocCoord coord) { return {coord.x, coord.y}; }
Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json json_of(const Owner& owner) {
  Json processes = Json::array();
  for (const auto& [pid, name] : owner.processes)
    processes.push_back({{"pid", pid}, {"name", text_or_null(name)}});
  return {{"processes", processes}};
}

Json json_of(const DramUse& dram) {
  return {{"total_bytes", dram.total_bytes},
          {"staged_bytes", dram.staged_bytes},
          {"owner_bytes", dram.owner_bytes},
          {"free_bytes", dram.free_bytes},
          {"models", dram.models}};
}

Json json_of(const Throttling& throttling) {
  return {{"cause", text_or_null(throttling.cause)}, {"limit_mhz", throttling.limit_mhz}};
}

Json json_of(const std::vector<DramErrors>& banks) {
  Json list = Json::array();
  for (const DramErrors& bank : banks) {
    list.push_back({{"bank", bank.physical},
                    {"corrected_reads", bank.corrected_reads},
                    {"corrected_writes", bank.corrected_writes},
                    {"uncorrected_read", bank.uncorrected_read},
                    {"uncorrected_write", bank.uncorrected_write}});
  }
  return list;
}

Json json_of(const SelfTestReport& test, const Telemetry& telemetry) {
  Json faults = Json::array();
  for (const auto& [part, what] : test.faults) faults.push_back({{"part", part}, {"message", what}});
  Json tags = Json::object();
  for (const auto& [tag, value] : telemetry) tags[std::to_string(tag)] = value;
  return {{"passed", test.faults.empty()},
          {"version", FTTT_VERSION},
          {"host", describe_host()},
          {"clock_mhz", test.clock_mhz},
          {"cores_passed", test.cores_passed},
          {"banks_passed", test.banks_passed},
          {"l1_bytes", test.l1_bytes},
          {"dram_bytes", test.dram_bytes},
          {"faults", faults},
          {"warnings", test.warnings},
          {"telemetry", tags}};
}

}  // namespace

Json card_json(const std::string& spec, const CardStatus& status) {
  const auto& [topology, link, busy_cores, problems, card] = status.survey;
  const Health& health = status.health;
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
  return {{"device", spec},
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
          {"owner", status.owner ? json_of(*status.owner) : Json()},
          {"memory", status.dram ? json_of(*status.dram) : Json()},
          {"chip_celsius", health.chip_celsius},
          {"throttle_celsius", health.throttle_celsius},
          {"dram_celsius", health.dram_celsius},
          {"thermal_trips", health.thermal_trips},
          {"fan_rpm", health.fan_rpm},
          {"board_watts", health.board_watts},
          {"board_limit_watts", health.board_limit_watts},
          {"core_watts", health.core_watts},
          {"throttling", health.throttling ? json_of(*health.throttling) : Json()},
          {"dram_errors", health.dram_errors ? json_of(*health.dram_errors) : Json()},
          {"problems", problems},
          {"self_test", status.self_test ? json_of(*status.self_test, status.telemetry) : Json()}};
}

}  // namespace fttt::cli
