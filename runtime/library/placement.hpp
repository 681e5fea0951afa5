// Which cores run a graph, and how they are grouped.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "runtime/geometry/partition.hpp"
#include "runtime/geometry/topology.hpp"
#include "runtime/graph/graph.hpp"
#include "runtime/library/grid.hpp"

namespace fttt::library {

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

// How a tile that all members of a group load gets to them.
enum class Sharing : uint8_t {
  read,       // Each reads it itself.
  multicast,  // The leader reads it and multicasts it.
  chain,      // The leader reads it, and each member writes it to the next.
};

// Members are numbered through the groups in order.
struct Placement {
  std::vector<Group> groups;
  Sharing sharing = Sharing::read;

  // By member index, if known: its share of the weight lies in two banks.
  std::vector<bool> straddles{};
  uint32_t banks = 1;          // Of the chip.
  std::optional<Grid> grid{};  // For matmuls of many rows, unless a group or a way of sharing was asked for.

  // Of each member's L1, the most that results may take. The rings lose as much.
  uint32_t l1_result_bytes = 256 * 1024;

  uint32_t member_count() const;
  std::vector<NocCoord> cores() const;  // By member index.
};

struct GroupRequest {
  uint32_t rows = 1, columns = 1;
  std::optional<NocCoord> origin{};  // The first place where it fits, by default.
  std::optional<uint32_t> leader{};  // Among the members, row by row; the last by default.
};

// The chip, and those of its cores that may be used.
struct Target {
  const Topology& topology;
  std::span<const NocCoord> usable;
};

// What is left empty is chosen.
struct PlacementRequest {
  std::optional<Sharing> sharing{};
  std::optional<GroupRequest> group{};
  uint32_t group_count = 1;  // With `group`: so many of that shape. Its origin is the first one's.
  std::optional<GridRequest> grid{};
};

// The bank that a member is placed beside, if the choice is ours.
constexpr uint32_t bank_of(uint32_t member, uint32_t members, uint32_t banks) {
  return (2 * member + 1) * banks / (2 * members);
}

// The groups that are asked for, or else a single core. They multicast unless asked otherwise.
Result<Placement> place_groups(const Target& target, const PlacementRequest& request);

// The same if groups are asked for, or if the graph is one program. Otherwise, as many members as its most
// demanding node wants, each as near as may be to the bank that holds its share of a weight.
Result<Placement> place(const Target& target, const graph::Graph& graph, const PlacementRequest& request);

}  // namespace fttt::library
