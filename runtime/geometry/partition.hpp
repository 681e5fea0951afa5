// Cuts a group of cores into the multicast rectangles that carry its leader's broadcast. A wrong rectangle
// raises no fault: it writes into a core that belongs to somebody else.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "runtime/base/result.hpp"
#include "runtime/geometry/coord.hpp"

namespace fttt {

// Wider multicasts are reported to wedge a core at its next boot.
inline constexpr uint32_t max_multicast_destinations = 4;
inline constexpr uint32_t max_group_rectangles = 8;
inline constexpr uint32_t max_group_members = 32;

// Both corners are inside.
struct Rect {
  NocCoord low, high;

  bool operator==(const Rect&) const = default;
  uint32_t width() const { return high.x - low.x + 1; }
  uint32_t height() const { return high.y - low.y + 1; }
  uint32_t cores() const { return width() * height(); }
  bool contains(NocCoord core) const {
    return core.x >= low.x && core.x <= high.x && core.y >= low.y && core.y <= high.y;
  }
};

// Pieces one row high, by ascending y and then x, that hold every member but the leader once. `members`, in
// any order, must fill their bounding box. Errc::invalid for a count or limit out of range, a duplicate or a
// coordinate over 63; Errc::error for a gap, a leader outside, or more than max_group_rectangles pieces.
Result<std::vector<Rect>> partition_broadcast(std::span<const NocCoord> members, NocCoord leader,
                                              uint32_t max_destinations = max_multicast_destinations);

// Whether the pieces hold each member but the leader exactly once, and no other core.
bool partition_covers(std::span<const Rect> pieces, std::span<const NocCoord> members, NocCoord leader);

}  // namespace fttt
