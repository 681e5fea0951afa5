#include "runtime/geometry/topology.hpp"

#include <algorithm>
#include <bit>

#include "firmware/hw/arc.hpp"
#include "firmware/hw/sensors.hpp"

namespace fttt {
namespace {

// By physical bank. Every one of these lies in a row of Tensix cores.
constexpr uint32_t noc0_port[hw::grid::banks] = {2, 0, 0, 0, 2, 2, 2, 2};
constexpr uint32_t noc1_port = 1;

uint32_t tag_or(const Telemetry& telemetry, uint32_t tag, uint32_t fallback) {
  const auto found = telemetry.find(tag);
  return found != telemetry.end() ? found->second : fallback;
}

std::string board_name(uint32_t board_id_high) {
  switch (const uint32_t type = board_id_high >> hw::arc::board_type_shift & 0xFFFF) {
    case hw::arc::board_p100:
      return "p100";
    case hw::arc::board_p100a:
      return "p100a";
    case hw::arc::board_p150a:
      return "p150a";
    case hw::arc::board_p150b:
      return "p150b";
    case hw::arc::board_p150c:
      return "p150c";
    case hw::arc::board_p300a:
      return "p300a";
    case hw::arc::board_p300b:
      return "p300b";
    case hw::arc::board_p300c:
      return "p300c";
    default:
      return fmt::format("type-{:#x}", type);
  }
}

Result<void> find_cores(const Telemetry& telemetry, Topology& topology) {
  const uint32_t mask = tag_or(telemetry, hw::arc::tag::enabled_columns, ~0U);
  for (uint32_t bit = 0; bit < hw::grid::tensix_columns; ++bit) {
    if ((mask >> bit & 1) == 0) continue;
    topology.columns.push_back(hw::grid::tensix_x[topology.columns.size()]);
    topology.mesh_columns.push_back(hw::grid::column_mask_x[bit]);
  }
  if (topology.columns.empty()) {
    return fail(Errc::io, "telemetry reports no working Tensix column (mask {:#x}); reset the card", mask);
  }
  std::sort(topology.mesh_columns.begin(), topology.mesh_columns.end());
  for (uint32_t row = 0; row < hw::grid::tensix_rows; ++row) {
    topology.rows.push_back(hw::grid::tensix_first_y + row);
  }
  return {};
}

std::optional<AbsentBank::Cause> training_fault(const Telemetry& telemetry, uint32_t physical) {
  const auto status = telemetry.find(hw::arc::tag::dram_status);
  if (status == telemetry.end()) return std::nullopt;
  const uint32_t training = status->second >> 2 * physical & 3;
  const uint32_t self_test = status->second >> (hw::arc::dram_self_test_shift + 2 * physical) & 3;
  if (((training | self_test) & hw::arc::dram_failed) != 0) return AbsentBank::Cause::failed;
  if (training != hw::arc::dram_trained) return AbsentBank::Cause::untrained;
  return std::nullopt;
}

Bank bank_of(uint32_t slot, uint32_t physical) {
  const auto translated = [&](uint32_t port) {
    const uint16_t x = hw::grid::slot_x(slot);
    const uint16_t y = hw::grid::slot_y(slot, port);
    return NocCoord{x, y};
  };
  const auto mesh = [&](uint32_t port) {
    const uint16_t x = hw::grid::bank_mesh_x[physical / hw::grid::banks_per_side];
    const uint16_t y = hw::grid::bank_mesh_y[physical % hw::grid::banks_per_side][port];
    return MeshCoord{x, y};
  };
  const uint32_t port = noc0_port[physical];
  return {translated(port), translated(noc1_port), mesh(port), mesh(noc1_port), physical};
}

Result<void> find_banks(const Telemetry& telemetry, Topology& topology) {
  const uint32_t mask = tag_or(telemetry, hw::arc::tag::enabled_banks, ~0U);
  const auto fused_bits = static_cast<uint8_t>(~mask);
  if (std::popcount(fused_bits) > 1) {
    return fail(Errc::unsupported,
                "telemetry reports {} DRAM banks fused off (mask {:#x}), but coordinates are defined for at "
                "most one; reset the card or update its firmware",
                std::popcount(fused_bits), mask);
  }
  const uint32_t fused = std::countr_zero(fused_bits);
  for (uint32_t slot = 0; slot < hw::grid::banks; ++slot) {
    const uint32_t physical = hw::grid::bank_in_slot(slot, fused);
    const auto cause = physical == fused ? AbsentBank::Cause::fused_off : training_fault(telemetry, physical);
    if (cause) {
      topology.absent_banks.push_back({physical, *cause});
    } else {
      topology.banks.push_back(bank_of(slot, physical));
    }
  }
  if (topology.banks.empty()) {
    return fail(Errc::unavailable, "no DRAM bank is trained (status {:#x}); reset the card",
                tag_or(telemetry, hw::arc::tag::dram_status, 0));
  }
  return {};
}

}  // namespace

std::string describe_untrained(const AbsentBank& bank) {
  return fmt::format("physical DRAM bank {} {} and is left out; a reset with `tt-smi -r` may cure it",
                     bank.physical,
                     bank.cause == AbsentBank::Cause::failed ? "failed its training or self-test"
                                                             : "did not finish training");
}

std::vector<NocCoord> Topology::cores() const {
  std::vector<NocCoord> all;
  all.reserve(core_count());
  for (const uint16_t y : rows) {
    for (const uint16_t x : columns) all.push_back({x, y});
  }
  return all;
}

bool Topology::has_core(NocCoord coord) const {
  return std::binary_search(columns.begin(), columns.end(), coord.x) &&
         std::binary_search(rows.begin(), rows.end(), coord.y);
}

std::optional<uint32_t> Topology::bank_at(NocCoord coord) const {
  for (uint32_t index = 0; index < banks.size(); ++index) {
    if (banks[index].noc0 == coord) return index;
  }
  return std::nullopt;
}

std::optional<MeshCoord> Topology::mesh_of(NocCoord coord) const {
  if (has_core(coord)) {
    const auto column = std::find(columns.begin(), columns.end(), coord.x) - columns.begin();
    return MeshCoord{mesh_columns[column], coord.y};
  }
  for (const Bank& bank : banks) {
    if (coord == bank.noc0) return bank.noc0_mesh;
    if (coord == bank.noc1) return bank.noc1_mesh;
  }
  if (coord == pcie) return pcie_mesh;
  return std::nullopt;
}

Result<Topology> topology_from(const Telemetry& telemetry) {
  Topology topology;
  topology.board = board_name(tag_or(telemetry, hw::arc::tag::board_id_high, 0));
  topology.clock_mhz = tag_or(telemetry, hw::arc::tag::clock_mhz, 0);
  if (const uint32_t version = tag_or(telemetry, hw::arc::tag::firmware_version, 0); version != 0) {
    topology.firmware = fmt::format("{}.{}.{}", version >> 24, version >> 16 & 0xFF, version >> 8 & 0xFF);
  }
  topology.bank_bytes = std::min(topology.bank_bytes, tag_or(telemetry, hw::sensors::tag::bank_bytes, ~0U));
  FT_TRY(find_cores(telemetry, topology));
  FT_TRY(find_banks(telemetry, topology));
  return topology;
}

}  // namespace fttt
