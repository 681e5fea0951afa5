// Which cores run a plan. Pure: it is given the topology and the cores that may be used.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "runtime/geometry/partition.hpp"
#include "runtime/geometry/topology.hpp"

namespace fttt::ops {

struct Group {
  Rect box;
  NocCoord leader;
  std::vector<Rect> pieces;  // Of the leader's broadcast; none for one core alone.

  std::vector<NocCoord> members() const;  // Row by row.

  // NoC 1 flows towards lower x and y. From any corner but the highest, a multicast goes round the torus and
  // through other groups' routers.
  bool strays() const { return leader != box.high; }
};

// Its box, leader and rectangles, on one line.
std::string describe(const Group& group);

// Members are numbered through the groups in order.
struct Team {
  std::vector<Group> groups;
  bool multicast = false;  // Otherwise each member reads shared operands itself.

  // By member index, if known: its share of the weight lies in two banks.
  std::vector<bool> straddles{};

  uint32_t member_count() const;
};

struct GroupRequest {
  uint32_t rows = 1, columns = 1;
  std::optional<NocCoord> origin{};  // The first place where it fits, by default.
  std::optional<uint32_t> leader{};  // Among the members, row by row; the last by default.
};

// Without `multicast`, the group has no rectangles, and so no limit on them.
Result<Group> place_group(std::span<const NocCoord> usable, const GroupRequest& request,
                          bool multicast = true);

// Up to `count` members that will read equal, consecutive shares of a tensor, each as near as may be to the
// bank that holds its share.
Result<Team> place_beside_banks(const Topology& topology, std::span<const NocCoord> usable, uint32_t count,
                                bool multicast);

}  // namespace fttt::ops
