// What each translated coordinate names on one particular chip.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "firmware/hw/grid.hpp"
#include "runtime/fake/options.hpp"

namespace fttt::fake {

// A router, as NoC 0 counts.
struct Node {
  static constexpr uint32_t count = hw::grid::mesh_width * hw::grid::mesh_height;

  uint32_t index() const { return y * hw::grid::mesh_width + x; }
  uint8_t x = 0, y = 0;
};

struct Place {
  enum class Kind : uint8_t { nothing, dead, tensix, dram, pcie, arc };

  Kind kind = Kind::nothing;
  uint8_t x = 0, y = 0;  // Translated.
  Node node;
  uint8_t bank = 0;  // Physical.
};

std::string to_string(const Place& place);

class Floorplan {
 public:
  explicit Floorplan(const Options& options);

  // Like the hardware, it looks at six bits of each.
  const Place& at(uint32_t x, uint32_t y) const { return places_[y % side * side + x % side]; }
  const Place& at(uint32_t packed_xy) const { return at(packed_xy, packed_xy / side); }
  const Place& pcie() const { return at(hw::grid::pcie_x, hw::grid::pcie_y); }
  // The working Tensix tile at a router, or null.
  const Place* core_at(Node node) const { return cores_[node.index()]; }

  Board board() const { return board_; }
  bool has_column(uint32_t mesh_x) const { return (harvested_columns_ >> mesh_x & 1) == 0; }
  std::optional<uint32_t> missing_bank() const { return missing_bank_; }
  std::optional<uint32_t> untrained_bank() const { return untrained_bank_; }

  Floorplan(const Floorplan&) = delete;
  Floorplan& operator=(const Floorplan&) = delete;

 private:
  static constexpr uint32_t side = hw::grid::coordinate_limit;

  Place& put(Place::Kind kind, uint32_t x, uint32_t y, uint32_t mesh_x, uint32_t mesh_y);
  void place_cores();
  void place_banks();

  Board board_;
  uint32_t harvested_columns_;
  std::optional<uint32_t> missing_bank_, untrained_bank_;
  std::array<Place, size_t{side} * side> places_;
  std::array<const Place*, Node::count> cores_{};
};

}  // namespace fttt::fake
