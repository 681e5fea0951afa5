#include "runtime/ops/team.hpp"

#include <algorithm>
#include <bitset>

#include "firmware/abi/l1.hpp"
#include "runtime/device/l1_records.hpp"

namespace fttt::ops {
namespace {

class CoreSet {
 public:
  explicit CoreSet(std::span<const NocCoord> cores) {
    for (const NocCoord core : cores) bits_.set(abi::core_number(packed(core)));
  }

  bool has(NocCoord core) const {
    return core.x < hw::grid::mesh_width && core.y < hw::grid::mesh_height &&
           bits_[abi::core_number(packed(core))];
  }

  bool has(const Rect& box) const {
    for (uint16_t y = box.low.y; y <= box.high.y; y++) {
      for (uint16_t x = box.low.x; x <= box.high.x; x++) {
        if (!has(NocCoord{x, y})) return false;
      }
    }
    return true;
  }

  void remove(NocCoord core) { bits_.reset(abi::core_number(packed(core))); }

 private:
  std::bitset<abi::core_numbers> bits_;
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
  for (uint32_t member = 0; member < count; member++) wanted[(2 * member + 1) * banks / (2 * count)]++;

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

}  // namespace

std::vector<NocCoord> Group::members() const {
  std::vector<NocCoord> cores;
  for (uint16_t y = box.low.y; y <= box.high.y; y++) {
    for (uint16_t x = box.low.x; x <= box.high.x; x++) cores.push_back({x, y});
  }
  return cores;
}

uint32_t Team::member_count() const {
  uint32_t count = 0;
  for (const Group& group : groups) count += group.box.cores();
  return count;
}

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

Result<Team> place_beside_banks(const Topology& topology, std::span<const NocCoord> usable, uint32_t count,
                                bool multicast) {
  count = std::min<uint32_t>(count, usable.size());
  if (count == 0) return fail(Errc::unavailable, "this device has no usable core; reset the card");
  Team team{{}, multicast};
  const uint32_t banks = topology.banks.size();
  if (count < banks && !multicast) {
    for (const NocCoord core : choose_near_gateway(topology, usable, count))
      team.groups.push_back({{core, core}, core, {}});
    return team;
  }
  for (uint32_t member = 0; member < count; member++)
    team.straddles.push_back(member * banks / count != ((member + 1) * banks - 1) / count);
  for (const std::vector<NocCoord>& readers : choose_readers(topology, CoreSet{usable}, count)) {
    // A multicast group is a run along a row: its tree stays in that row, and it has at most two rectangles.
    for (size_t next = 0; next < readers.size();) {
      Rect box{readers[next], readers[next]};
      for (next++; multicast && next < readers.size() && readers[next].y == box.low.y &&
                   readers[next].x + 1 == box.low.x;
           next++) {
        box.low = readers[next];
      }
      team.groups.push_back(FT_TRY(group_of(box, std::nullopt)));
    }
  }
  return team;
}

}  // namespace fttt::ops
