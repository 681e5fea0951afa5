#include "runtime/geometry/partition.hpp"

#include <algorithm>

#include "firmware/hw/grid.hpp"

namespace fttt {
namespace {

bool is_addressable(NocCoord core) {
  return core.x < hw::grid::coordinate_limit && core.y < hw::grid::coordinate_limit;
}

Result<Rect> box_filled_by(std::span<const NocCoord> members) {
  Rect box{members.front(), members.front()};
  for (const NocCoord member : members) {
    if (!is_addressable(member)) {
      return fail(Errc::invalid, "member {} is not a core: coordinates end at 63", to_string(member));
    }
    if (std::count(members.begin(), members.end(), member) > 1) {
      return fail(Errc::invalid, "member {} is listed more than once", to_string(member));
    }
    box.low = {std::min(box.low.x, member.x), std::min(box.low.y, member.y)};
    box.high = {std::max(box.high.x, member.x), std::max(box.high.y, member.y)};
  }
  if (box.cores() != members.size()) {
    return fail(Errc::error, "{} members do not fill their box from {} to {}; a group must be a rectangle",
                members.size(), to_string(box.low), to_string(box.high));
  }
  return box;
}

// Cuts the cores of row y in [begin, end).
void cut_run(uint16_t y, uint16_t begin, uint16_t end, uint32_t limit, std::vector<Rect>& pieces) {
  for (uint16_t x = begin; x < end; x += limit) {
    const uint16_t last = std::min<uint32_t>(x + limit, end) - 1;
    pieces.push_back({{x, y}, {last, y}});
  }
}

}  // namespace

Result<std::vector<Rect>> partition_broadcast(std::span<const NocCoord> members, NocCoord leader,
                                              uint32_t max_destinations) {
  if (members.size() < 2 || members.size() > max_group_members) {
    return fail(Errc::invalid, "a broadcast needs 2 to {} members, not {}", max_group_members,
                members.size());
  }
  if (max_destinations < 1 || max_destinations > max_multicast_destinations) {
    return fail(Errc::invalid, "a multicast may have 1 to {} destinations, not {}",
                max_multicast_destinations, max_destinations);
  }
  const Rect box = FT_TRY(box_filled_by(members));
  if (!box.contains(leader)) return fail(Errc::error, "leader {} is not a member", to_string(leader));

  std::vector<Rect> pieces;
  for (uint32_t y = box.low.y; y <= box.high.y; ++y) {
    if (y == leader.y) {
      cut_run(y, box.low.x, leader.x, max_destinations, pieces);
      cut_run(y, leader.x + 1, box.high.x + 1, max_destinations, pieces);
    } else {
      cut_run(y, box.low.x, box.high.x + 1, max_destinations, pieces);
    }
  }
  if (pieces.size() > max_group_rectangles) {
    return fail(Errc::error,
                "a {}x{} group led from {} needs {} multicasts of up to {} cores, and the limit is {}; use "
                "fewer rows or another leader",
                box.height(), box.width(), to_string(leader), pieces.size(), max_destinations,
                max_group_rectangles);
  }
  return pieces;
}

bool partition_covers(std::span<const Rect> pieces, std::span<const NocCoord> members, NocCoord leader) {
  if (std::count(members.begin(), members.end(), leader) != 1) return false;
  uint64_t reached = 0;
  for (const Rect& piece : pieces) {
    if (piece.low.x > piece.high.x || piece.low.y > piece.high.y || !is_addressable(piece.high)) return false;
    reached += piece.cores();
  }
  // With distinct members each in the right number of pieces, any further cell would be a stranger's.
  return reached == members.size() - 1 && std::all_of(members.begin(), members.end(), [&](NocCoord member) {
           const auto holders = std::count_if(pieces.begin(), pieces.end(),
                                              [&](const Rect& piece) { return piece.contains(member); });
           return holders == (member == leader ? 0 : 1) &&
                  std::count(members.begin(), members.end(), member) == 1;
         });
}

}  // namespace fttt
