#include "runtime/fake/floorplan.hpp"

namespace fttt::fake {
namespace {

// Each real chip has its own. These lie inside the grid, so that translation is never the identity.
constexpr uint32_t usual_harvest = 1U << 6 | 1U << 13;
constexpr uint32_t usual_missing_bank = 2;

}  // namespace

std::string to_string(const Place& place) { return fmt::format("({}, {})", place.x, place.y); }

Floorplan::Floorplan(const Options& options)
    : board_{options.board},
      harvested_columns_{options.harvested_columns.value_or(board_ == Board::p150a_140 ? 0 : usual_harvest)},
      missing_bank_{options.missing_bank},
      untrained_bank_{options.untrained_bank} {
  if (board_ == Board::p100a && !missing_bank_) missing_bank_ = usual_missing_bank;
  for (uint32_t y = 0; y < side; ++y) {
    for (uint32_t x = 0; x < side; ++x) put(Place::Kind::nothing, x, y, 0, 0);
  }
  place_cores();
  place_banks();
  put(Place::Kind::arc, hw::grid::arc_x, hw::grid::arc_y, hw::grid::arc_x, hw::grid::arc_y);
  put(Place::Kind::pcie, hw::grid::pcie_x, hw::grid::pcie_y,
      hw::grid::pcie_mesh_x[board_ == Board::p100a ? 1 : 0], hw::grid::pcie_mesh_y);
}

Place& Floorplan::put(Place::Kind kind, uint32_t x, uint32_t y, uint32_t mesh_x, uint32_t mesh_y) {
  const Node node{static_cast<uint8_t>(mesh_x), static_cast<uint8_t>(mesh_y)};
  return places_[y * side + x] = {kind, static_cast<uint8_t>(x), static_cast<uint8_t>(y), node};
}

// Working columns close ranks to the left, and the fused ones take the numbers that are left over.
void Floorplan::place_cores() {
  uint32_t column = 0;
  for (const bool working : {true, false}) {
    for (const uint32_t mesh_x : hw::grid::tensix_x) {
      if (has_column(mesh_x) != working) continue;
      const uint32_t x = hw::grid::tensix_x[column++];
      for (uint32_t row = 0; row < hw::grid::tensix_rows; ++row) {
        const uint32_t y = hw::grid::tensix_first_y + row;
        const Place& place = put(working ? Place::Kind::tensix : Place::Kind::dead, x, y, mesh_x, y);
        if (working) cores_[place.node.index()] = &place;
      }
    }
  }
}

void Floorplan::place_banks() {
  for (uint32_t slot = 0; slot < hw::grid::banks; ++slot) {
    const uint32_t bank = hw::grid::bank_in_slot(slot, missing_bank_.value_or(hw::grid::banks));
    const bool working = bank != missing_bank_ && bank != untrained_bank_;
    for (uint32_t port = 0; port < hw::grid::bank_ports; ++port) {
      Place& place = put(working ? Place::Kind::dram : Place::Kind::dead, hw::grid::slot_x(slot),
                         hw::grid::slot_y(slot, port), hw::grid::bank_mesh_x[bank / hw::grid::banks_per_side],
                         hw::grid::bank_mesh_y[bank % hw::grid::banks_per_side][port]);
      place.bank = static_cast<uint8_t>(bank);
    }
  }
}

}  // namespace fttt::fake
