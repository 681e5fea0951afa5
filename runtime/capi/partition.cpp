#include "runtime/geometry/partition.hpp"

#include <fttt/partition.h>

#include <array>
#include <optional>

#include "firmware/hw/grid.hpp"
#include "runtime/capi/guard.hpp"

namespace fttt::capi {
namespace {

static_assert(FT_TT_GROUP_BROADCAST_HAZARD_LIMIT == max_multicast_destinations);
static_assert(FT_TT_GROUP_BROADCAST_MAX_RECTANGLES == max_group_rectangles);
static_assert(FT_TT_GROUP_BROADCAST_MAX_MEMBERS == max_group_members);

using GroupMembers = std::array<NocCoord, max_group_members>;

GroupMembers group_members(const ft_tt_noc_coord* members, uint32_t count) {
  GroupMembers cores;
  for (uint32_t i = 0; i < count; ++i) cores[i] = {members[i].x, members[i].y};
  return cores;
}

// Empty unless the corners are coordinates and the counts are those of a piece without the sender.
std::optional<Rect> consistent_rect(const ft_tt_multicast_rectangle& given) {
  if (std::max({given.x_low, given.y_low, given.x_high, given.y_high}) >= hw::grid::coordinate_limit) {
    return std::nullopt;
  }
  const auto corner = [](uint16_t x, uint16_t y) { return NocCoord{x, y}; };
  const Rect rect{corner(given.x_low, given.y_low), corner(given.x_high, given.y_high)};
  if (given.sender_inside || given.node_count != rect.cores() || given.destination_count != rect.cores()) {
    return std::nullopt;
  }
  return rect;
}

}  // namespace
}  // namespace fttt::capi

int ft_tt_group_broadcast_partition_build(const ft_tt_noc_coord* members, uint32_t member_count,
                                          ft_tt_noc_coord leader, uint32_t max_destinations,
                                          ft_tt_group_broadcast_partition* out) {
  using namespace fttt;
  return capi::guarded([&]() -> Result<void> {
    FT_TRY(capi::require("members or out", members, out));
    if (member_count > max_group_members) {
      return fail(Errc::invalid, "a group has at most {} members, not {}", max_group_members, member_count);
    }
    const auto cores = capi::group_members(members, member_count);
    const auto pieces =
        FT_TRY(partition_broadcast({cores.data(), member_count}, {leader.x, leader.y}, max_destinations));
    std::memset(out, 0, sizeof *out);
    for (const Rect& piece : pieces) {
      ft_tt_multicast_rectangle& rectangle = out->rectangle[out->rectangle_count++];
      rectangle.x_low = piece.low.x;
      rectangle.y_low = piece.low.y;
      rectangle.x_high = piece.high.x;
      rectangle.y_high = piece.high.y;
      rectangle.node_count = rectangle.destination_count = piece.cores();
      out->destination_total += piece.cores();
    }
    return {};
  });
}

bool ft_tt_group_broadcast_partition_covers(const ft_tt_group_broadcast_partition* partition,
                                            const ft_tt_noc_coord* members, uint32_t member_count,
                                            ft_tt_noc_coord leader) {
  using namespace fttt;
  if (partition == nullptr || members == nullptr) return false;
  if (member_count < 2 || member_count > max_group_members) return false;
  if (partition->rectangle_count > max_group_rectangles) return false;
  if (partition->destination_total != member_count - 1) return false;
  std::array<Rect, max_group_rectangles> pieces;
  for (uint32_t i = 0; i < partition->rectangle_count; ++i) {
    const auto piece = capi::consistent_rect(partition->rectangle[i]);
    if (!piece) return false;
    pieces[i] = *piece;
  }
  const auto cores = capi::group_members(members, member_count);
  return partition_covers({pieces.data(), partition->rectangle_count}, {cores.data(), member_count},
                          {leader.x, leader.y});
}
