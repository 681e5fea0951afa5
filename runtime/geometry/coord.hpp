// The chip's two coordinate systems, kept apart by type.
#pragma once

#include <compare>
#include <cstdint>
#include <string>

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

inline std::string to_string(NocCoord coord) {
  return "(" + std::to_string(coord.x) + ", " + std::to_string(coord.y) + ")";
}

}  // namespace fttt
