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

// Takes up to `count` of the free cores among `candidates`, in their order, and returns how many it took.
// A multicast group is a run along a row: its tree stays in that row, and it has at most two rectangles.
Result<uint32_t> take_cores(std::span<const NocCoord> candidates, uint32_t count, CoreSet& free, Team& team) {
  uint32_t taken = 0;
  for (size_t next = 0; next < candidates.size() && taken < count; next++) {
    if (!free.has(candidates[next])) continue;
    Rect box{candidates[next], candidates[next]};
    while (team.multicast && taken + box.cores() < count && next + 1 < candidates.size()) {
      const NocCoord beside{static_cast<uint16_t>(box.high.x + 1), box.high.y};
      if (candidates[next + 1] != beside || !free.has(beside)) break;
      box.high = candidates[++next];
    }
    team.groups.push_back(FT_TRY(group_of(box, std::nullopt)));
    for (const NocCoord core : team.groups.back().members()) free.remove(core);
    taken += box.cores();
  }
  return taken;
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

Result<Group> place_group(std::span<const NocCoord> usable, const GroupRequest& request) {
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
  Result<Group> group = group_of(box_at(*origin, rows, columns), request.leader);
  if (!group) {
    return fail(Errc::invalid, "a {}x{} group with this leader cannot be used: {}", rows, columns,
                group.error().message);
  }
  return group;
}

Result<Team> place_beside_banks(const Topology& topology, std::span<const NocCoord> usable, uint32_t count,
                                bool multicast) {
  count = std::min<uint32_t>(count, usable.size());
  if (count == 0) return fail(Errc::unavailable, "this device has no usable core; reset the card");
  std::array<std::vector<NocCoord>, 2> sides;
  for (const NocCoord core : topology.cores())
    sides[is_east(*topology.mesh_of(core)) ? 1 : 0].push_back(core);

  // The banks of one side are consecutive, so the members are too.
  const bool east_first = is_east(topology.banks.front().noc0_mesh);
  const std::vector<NocCoord>& near = sides[east_first ? 1 : 0];
  const std::vector<NocCoord>& far = sides[east_first ? 0 : 1];
  const uint32_t near_banks = std::ranges::count_if(
      topology.banks, [&](const Bank& bank) { return is_east(bank.noc0_mesh) == east_first; });
  CoreSet free{usable};
  const uint32_t far_cores = std::ranges::count_if(far, [&](NocCoord core) { return free.has(core); });
  const uint32_t banks = topology.banks.size();
  const uint32_t near_share =
      std::max((count * near_banks + banks / 2) / banks, count - std::min(count, far_cores));

  Team team{{}, multicast};
  const uint32_t taken = FT_TRY(take_cores(near, near_share, free, team));
  FT_TRY(take_cores(far, count - taken, free, team));
  return team;
}

}  // namespace fttt::ops
