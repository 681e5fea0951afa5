// Which tiles of a chip work, and where they are. It comes from telemetry alone: probing hangs the chip.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "firmware/hw/grid.hpp"
#include "runtime/base/result.hpp"
#include "runtime/geometry/coord.hpp"

namespace fttt {

using Telemetry = std::map<uint32_t, uint32_t>;  // By hw::arc::tag.

// A DRAM port drops requests when both NoCs use it, so each NoC has its own.
struct Bank {
  NocCoord noc0;  // For the host and for weight reads. No two of a side share a mesh row.
  NocCoord noc1;
  MeshCoord noc0_mesh, noc1_mesh;
  uint32_t physical = 0;  // As telemetry counts.
};

struct AbsentBank {
  enum class Cause { fused_off, untrained, failed };
  uint32_t physical = 0;
  Cause cause = Cause::fused_off;
};

// For a bank that is not fused off: the fault and its remedy.
std::string describe_untrained(const AbsentBank& bank);

struct Topology {
  std::string board;     // Such as "p150a".
  std::string firmware;  // The management firmware's version; empty if it gives none.
  uint32_t clock_mhz = 0;
  std::vector<uint16_t> columns;       // The translated x of each working Tensix column, ascending.
  std::vector<uint16_t> mesh_columns;  // Their mesh x.
  std::vector<uint16_t> rows;          // y, which is the same in both systems.
  std::vector<Bank> banks;             // The working ones, in the order of their translated coordinates.
  std::vector<AbsentBank> absent_banks;
  uint32_t bank_bytes = hw::grid::bank_usable_bytes;
  NocCoord pcie{hw::grid::pcie_x, hw::grid::pcie_y};
  MeshCoord pcie_mesh{hw::grid::pcie_mesh_x[0], hw::grid::pcie_mesh_y};

  uint32_t core_count() const { return columns.size() * rows.size(); }
  NocCoord core(uint32_t row, uint32_t column) const { return {columns.at(column), rows.at(row)}; }
  std::vector<NocCoord> cores() const;  // Row by row.
  bool has_core(NocCoord coord) const;

  // The index of the bank whose NoC 0 port this is.
  std::optional<uint32_t> bank_at(NocCoord coord) const;

  // Of a working core, either port of a working bank, or the PCIe tile.
  std::optional<MeshCoord> mesh_of(NocCoord coord) const;
};

// The half of the chip that starts at the middle column of DRAM. NoC 0 flows east, so a core on its bank's
// side receives without crossing the other side's links.
constexpr bool is_east(MeshCoord coord) { return coord.x >= hw::grid::bank_mesh_x[1]; }

// Fails for a chip with no working column or bank, or with more banks fused off than coordinates allow.
Result<Topology> topology_from(const Telemetry& telemetry);

}  // namespace fttt
