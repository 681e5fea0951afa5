// The chip's two coordinate systems, kept apart by type.
#pragma once

#include <compare>
#include <cstdint>
#include <string>

#include "firmware/hw/niu.hpp"

namespace fttt {

// Translated: names the same tile on both NoCs, whatever was harvested. Every access uses these.
struct NocCoord {
  uint16_t x = 0, y = 0;
  auto operator<=>(const NocCoord&) const = default;
};

// A router's place in the mesh, as NoC 0 counts. Only for reasoning about distance and routes.
struct MeshCoord {
  uint16_t x = 0, y = 0;
  auto operator<=>(const MeshCoord&) const = default;
};

// As the NoC's registers and the firmware's records hold it.
constexpr uint16_t packed(NocCoord coord) {
  return static_cast<uint16_t>(hw::niu::pack_xy(coord.x, coord.y));
}

inline std::string to_string(NocCoord coord) {
  return "(" + std::to_string(coord.x) + ", " + std::to_string(coord.y) + ")";
}

}  // namespace fttt
