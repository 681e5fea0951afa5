#include "runtime/library/placement.hpp"

#include <algorithm>
#include <bitset>
#include <utility>

#include "runtime/library/matmul.hpp"

namespace fttt::library {
namespace {

// For one block of rows among other nodes. Twice the readers that DRAM needs halve the time spent
// multiplying, and so make up for the time that the other nodes take. Any more only share links.
constexpr uint32_t decoding_members = 2 * bank_readers;

class CoreSet {
 public:
  explicit CoreSet(std::span<const NocCoord> cores) {
    for (const NocCoord core : cores) bits_.set(bit_of(core));
  }

  bool has(NocCoord core) const {
    return core.x < hw::grid::mesh_width && core.y < hw::grid::mesh_height && bits_[bit_of(core)];
  }

  bool has(const Rect& box) const {
    for (uint16_t y = box.low.y; y <= box.high.y; y++) {
      for (uint16_t x = box.low.x; x <= box.high.x; x++) {
        if (!has(NocCoord{x, y})) return false;
      }
    }
    return true;
  }

  void remove(NocCoord core) { bits_.reset(bit_of(core)); }

 private:
  static size_t bit_of(NocCoord core) { return core.x + size_t{hw::grid::mesh_width} * core.y; }

  std::bitset<size_t{hw::grid::mesh_width} * hw::grid::mesh_height> bits_;
};

Rect box_at(NocCoord low, uint32_t rows, uint32_t columns) {
  return {low, {static_cast<uint16_t>(low.x + columns - 1), static_cast<uint16_t>(low.y + rows - 1)}};
}

Result<Group> group_of(const Rect& box, std::optional<uint32_t> leader) {
  Group group{box, box.high, {}};
  const std::vector<NocCoord> members = group.members();
  if (leader) group.leader = members[*leader];
  if (members.size() > 1) group.pieces = FT_TRY(partition_broadcast(members, group.leader));
  return group;
}

// NoC 0 carries a bank's replies east along its port's row, and then south. So readers in that row and on
// that side share no link with another bank's, and the rows below are the next best.
std::vector<std::vector<NocCoord>> choose_readers(const Topology& topology, CoreSet free, uint32_t count) {
  const uint32_t banks = topology.banks.size();
  std::vector<uint32_t> wanted(banks);
  for (uint32_t member = 0; member < count; member++) wanted[bank_of(member, count, banks)]++;

  std::vector<std::vector<NocCoord>> readers(banks);
  for (const bool own_side : {true, false}) {
    for (uint32_t below = 0; below < hw::grid::mesh_height; below++) {
      for (uint32_t bank = 0; bank < banks; bank++) {
        const MeshCoord port = topology.banks[bank].noc0_mesh;
        const auto y = static_cast<uint16_t>((port.y + below) % hw::grid::mesh_height);
        // From the east, since the gateway usually breaks its row near the west end.
        for (size_t column = topology.columns.size(); column-- != 0 && readers[bank].size() < wanted[bank];) {
          const NocCoord core{topology.columns[column], y};
          if (!free.has(core) || (is_east({topology.mesh_columns[column], y}) == is_east(port)) != own_side)
            continue;
          free.remove(core);
          readers[bank].push_back(core);
        }
      }
    }
  }
  return readers;
}

// With fewer members than banks, none has a bank of its own. The round trip to the gateway matters more, and
// is shortest in its column.
std::vector<NocCoord> choose_near_gateway(const Topology& topology, std::span<const NocCoord> usable,
                                          uint32_t count) {
  std::vector<NocCoord> cores{usable.begin(), usable.end()};
  std::ranges::stable_sort(
      cores, {}, [&](NocCoord core) { return std::abs(topology.mesh_of(core)->x - topology.pcie_mesh.x); });
  cores.resize(count);
  return cores;
}

// Without `multicast`, the group has no rectangles, and so no limit on them.
Result<Group> place_group(std::span<const NocCoord> usable, const GroupRequest& request, bool multicast) {
  const uint32_t rows = request.rows;
  const uint32_t columns = request.columns;
  const uint64_t members = uint64_t{rows} * columns;
  if (members == 0 || members > max_group_members) {
    return fail(Errc::invalid, "a {}x{} group has {} members; it can have 1 to {}", rows, columns, members,
                max_group_members);
  }
  if (request.leader && *request.leader >= members) {
    return fail(Errc::invalid, "a {}x{} group has no member {} to lead it; its members are 0 to {}", rows,
                columns, *request.leader, members - 1);
  }
  const CoreSet free{usable};
  const auto fits = [&](NocCoord low) { return free.has(low) && free.has(box_at(low, rows, columns)); };
  std::optional<NocCoord> origin = request.origin;
  if (origin && !fits(*origin)) {
    return fail(Errc::invalid, "a {}x{} group at {} would hold a core that is absent, wedged or the gateway",
                rows, columns, to_string(*origin));
  }
  if (!origin) {
    const auto first = std::ranges::find_if(usable, fits);
    if (first == usable.end()) {
      return fail(
          Errc::invalid,
          "this device has no {}x{} box of usable cores; a group is at most 10 rows by 7 columns, as it "
          "cannot span the middle of the chip",
          rows, columns);
    }
    origin = *first;
  }
  const Rect box = box_at(*origin, rows, columns);
  if (!multicast) return Group{box, box.high, {}};
  Result<Group> group = group_of(box, request.leader);
  if (!group) return Failure{Error{Errc::invalid, group.error().message}};
  return group;
}

Result<Placement> place_beside_banks(const Topology& topology, std::span<const NocCoord> usable,
                                     uint32_t count, Sharing sharing) {
  count = std::min<uint32_t>(count, usable.size());
  if (count == 0) return fail(Errc::unavailable, "this device has no usable core; reset the card");
  const bool shares = sharing != Sharing::read;
  Placement placement{{}, sharing};
  const uint32_t banks = topology.banks.size();
  if (count < banks && !shares) {
    for (const NocCoord core : choose_near_gateway(topology, usable, count))
      placement.groups.push_back({{core, core}, core, {}});
    return placement;
  }
  for (uint32_t member = 0; member < count; member++)
    placement.straddles.push_back(member * banks / count != ((member + 1) * banks - 1) / count);
  for (const std::vector<NocCoord>& readers : choose_readers(topology, CoreSet{usable}, count)) {
    // A group is a run along a row: its tree stays in that row, and it has at most two rectangles.
    for (size_t next = 0; next < readers.size();) {
      Rect box{readers[next], readers[next]};
      for (next++; shares && next < readers.size() && readers[next].y == box.low.y &&
                   readers[next].x + 1 == box.low.x;
           next++) {
        box.low = readers[next];
      }
      placement.groups.push_back(FT_TRY(group_of(box, std::nullopt)));
    }
  }
  return placement;
}

// Members beyond the grid's own serve only the graph's other nodes.
Result<Placement> place_grid(const Target& target, Grid grid, uint32_t members) {
  Placement placement = FT_TRY(
      place_beside_banks(target.topology, target.usable, std::max(members, grid.size()), Sharing::read));
  seat_members(grid, target.topology, placement.cores());
  placement.grid = std::move(grid);
  return placement;
}

}  // namespace

std::vector<NocCoord> Group::members() const {
  std::vector<NocCoord> cores;
  for (uint16_t y = box.low.y; y <= box.high.y; y++) {
    for (uint16_t x = box.low.x; x <= box.high.x; x++) cores.push_back({x, y});
  }
  return cores;
}

uint32_t Placement::member_count() const {
  uint32_t count = 0;
  for (const Group& group : groups) count += group.box.cores();
  return count;
}

std::vector<NocCoord> Placement::cores() const {
  std::vector<NocCoord> cores;
  for (const Group& group : groups) std::ranges::copy(group.members(), std::back_inserter(cores));
  return cores;
}

std::string describe(const Group& group) {
  std::string text = fmt::format("group {}-{}, leader {}", to_string(group.box.low),
                                 to_string(group.box.high), to_string(group.leader));
  const char* separator = ", rectangles ";
  for (const Rect& piece : group.pieces) {
    text +=
        fmt::format("{}{}-{}", std::exchange(separator, " "), to_string(piece.low), to_string(piece.high));
  }
  return text;
}

Result<Placement> place_groups(const Target& target, const PlacementRequest& request) {
  if (request.group_count == 0) return fail(Errc::invalid, "a graph needs at least one group");
  Placement placement{{}, request.sharing.value_or(Sharing::multicast)};
  std::vector<NocCoord> free{target.usable.begin(), target.usable.end()};
  GroupRequest wanted = request.group.value_or(GroupRequest{});
  while (placement.groups.size() < request.group_count) {
    const Group group = FT_TRY(place_group(free, wanted, placement.sharing == Sharing::multicast));
    std::erase_if(free, [&](NocCoord core) { return group.box.contains(core); });
    placement.groups.push_back(group);
    wanted.origin.reset();
  }
  return placement;
}

Result<Placement> place(const Target& target, const graph::Graph& graph, const PlacementRequest& request) {
  MatmulWish all{0, false};
  uint32_t nodes = 0, programs = 0;
  graph::for_each_node(graph.nodes(), [&](const auto&) { nodes++; });
  graph::for_each_node(graph.nodes(), [&]<class Leaf>(const Leaf& node) {
    MatmulWish wish{bank_readers, false};
    if constexpr (std::is_same_v<Leaf, graph::MatmulNode>) {
      const bool is_decoding = nodes > 1 && node.x.region.rows <= tile::side;
      wish =
          wish_of(node, graph, std::min<size_t>(target.usable.size(), is_decoding ? bank_readers : SIZE_MAX));
      if (is_decoding) wish.members = std::min(graph.shape_of(node.weight).tile_columns(), decoding_members);
    } else if constexpr (std::is_same_v<Leaf, graph::ProgramNode>) {
      wish.members = node.checked->paths().back().first_member + node.checked->paths().back().member_count;
      programs++;
    }
    all = {std::max(all.members, wish.members), all.multicast || wish.multicast};
  });
  if (request.group || nodes == 0 || (programs == nodes && all.members == 1))
    return place_groups(target, request);
  std::optional<Grid> grid;
  if (!request.sharing)
    grid = choose_grid(graph, target.usable.size(), target.topology.banks.size(), request.grid);
  // A graph that keeps most of the cores busy has work for the rest in its other nodes.
  if (grid && !request.grid && 4 * grid->size() > 3 * target.usable.size())
    all.members = target.usable.size();
  if (grid) return place_grid(target, std::move(*grid), nodes == 1 ? 0 : all.members);
  return place_beside_banks(target.topology, target.usable, all.members,
                            request.sharing.value_or(all.multicast ? Sharing::multicast : Sharing::read));
}

}  // namespace fttt::library
