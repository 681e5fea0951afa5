#include "runtime/ops/blueprint.hpp"

#include <algorithm>
#include <cstring>

#include "runtime/device/l1_records.hpp"

namespace fttt::ops {
namespace {

static_assert(abi::max_followers + 1 == max_group_members && abi::max_rectangles == max_group_rectangles);

bool has_step(const PathRecords& records, abi::Op op) {
  return std::ranges::any_of(records.steps, [op](const abi::Step& step) { return step.op == op; });
}

// Returns their offset.
template <class Record>
size_t append_records(std::vector<std::byte>& command, std::span<const Record> records) {
  const size_t offset = round_up(command.size(), alignof(Record));
  const auto bytes = std::as_bytes(records);
  command.resize(offset);
  command.insert(command.end(), bytes.begin(), bytes.end());
  return offset;
}

template <class Record>
size_t append_record(std::vector<std::byte>& command, const Record& record) {
  return append_records(command, std::span{&record, 1});
}

abi::Group record_of(const Group& group) {
  abi::Group record{};
  record.leader_xy = packed(group.leader);
  for (const NocCoord member : group.members()) {
    if (member != group.leader) record.follower_xy[record.follower_count++] = packed(member);
  }
  for (const Rect& piece : group.pieces) {
    record.rectangle[record.rectangle_count++] = {
        hw::niu::pack_rectangle(packed(piece.high), packed(piece.low)), piece.cores()};
  }
  return record;
}

FirstLoad first_load_of(const PathRecords& records, uint32_t member) {
  std::array<uint32_t, abi::max_loop_depth> index{};
  for (const abi::Step& step : records.steps) {
    if (step.op == abi::Op::repeat) index[step.loop.depth] = step.loop.first;
    if (step.op != abi::Op::load_weight) continue;
    return {step.tensor, step.transfer.tensor_tile.at(member, index.data()), step.transfer.run_tiles,
            records.buffers[step.target].address};
  }
  return {};
}

// Two keep a bank busy. A member that changes banks always shares with one reader more than the rest, and
// would be left to finish alone, at the speed of its own arithmetic; a third load gives it the larger share.
uint8_t loads_in_flight(const Team& team, uint32_t member) {
  return member < team.straddles.size() && team.straddles[member] ? 3 : 2;
}

struct Posted {
  abi::Member member;
  FirstLoad first_load;
};

// Neighbours tend to read one bank. Taking one from each run in turn gets every bank started early.
std::vector<Posted> in_posting_order(const std::vector<Posted>& members, uint32_t banks) {
  const size_t count = members.size();
  std::vector<Posted> ordered;
  for (size_t round = 0; ordered.size() < count; round++) {
    for (size_t bank = 0; bank < banks; bank++) {
      const size_t place = ceil_div(bank * count, banks) + round;
      if (place < ceil_div((bank + 1) * count, banks)) ordered.push_back(members[place]);
    }
  }
  return ordered;
}

}  // namespace

pto::Verdict<Blueprint> Blueprint::make(const pto::Checked& checked, const Topology& topology, Team team,
                                        Fidelity fidelity) {
  Blueprint blueprint;
  blueprint.team_ = std::move(team);
  bool& multicast = blueprint.team_.multicast;
  multicast = multicast && blueprint.team_.groups.size() < blueprint.team_.member_count();
  for (const pto::TensorDeclaration& declaration : checked.tensors()) {
    const TensorShape shape = shape_of(declaration);
    if (shape.tiles() > uint64_t{topology.bank_bytes} * topology.banks.size() / shape.tile_bytes()) {
      return pto::decline("", "{} is larger than the card's DRAM", describe(shape));
    }
  }
  blueprint.tensors_ = find_uses(checked);
  pto::Verdict<void> planned = blueprint.plan_paths(checked, fidelity);
  if (!planned && multicast) {
    // Multicast tiles cannot share buffers, so a program with many may fit only without.
    multicast = false;
    planned = blueprint.plan_paths(checked, fidelity);
  }
  FT_TRY(std::move(planned));
  find_stored_tiles(checked, blueprint.tensors_);
  multicast = multicast && has_step(blueprint.paths_.front().records, abi::Op::load_shared);
  FT_TRY(blueprint.write_command(topology));
  return blueprint;
}

pto::Verdict<void> Blueprint::plan_paths(const pto::Checked& checked, Fidelity fidelity) {
  paths_.clear();
  size_t steps = 0;
  for (const pto::Path& path : checked.paths()) {
    const LoweredPath lowered = FT_TRY(lower(path, tensors_, {fidelity, team_.multicast}));
    paths_.push_back({path.first_member, path.member_count, FT_TRY(assign_buffers(lowered))});
    steps += lowered.drafts.size();
    if (steps * sizeof(abi::Step) > abi::command_bytes) break;  // write_command() refuses it.
  }
  return {};
}

pto::Verdict<void> Blueprint::write_command(const Topology& topology) {
  abi::Command header{};
  header.kind = abi::CommandKind::run;
  for (size_t bank = 0; bank < topology.banks.size(); bank++) {
    header.bank_xy[0][bank] = packed(topology.banks[bank].noc0);
    header.bank_xy[1][bank] = packed(topology.banks[bank].noc1);
  }
  append_record(command_, header);
  header.tensors = append_records<abi::TensorPlace>(command_, std::vector<abi::TensorPlace>(tensors_.size()));

  struct Seat {
    NocCoord core;
    uint16_t group;
  };
  std::vector<Seat> seats;
  for (const Group& group : team_.groups) {
    const uint16_t record =
        team_.multicast && !group.pieces.empty() ? append_record(command_, record_of(group)) : 0;
    for (const NocCoord core : group.members()) seats.push_back({core, record});
  }

  std::vector<Posted> members;
  for (const auto& [first_member, member_count, records] : paths_) {
    const auto counts =
        abi::Path{static_cast<uint32_t>(records.buffers.size()), static_cast<uint32_t>(records.steps.size())};
    const auto path = static_cast<uint16_t>(append_record(command_, counts));
    append_records<abi::Buffer>(command_, records.buffers);
    append_records<abi::Step>(command_, records.steps);
    const bool stores = has_step(records, abi::Op::store);
    for (uint8_t index = first_member; index < first_member + member_count; index++) {
      // A member that stores nothing is left out, unless a multicast lands on it.
      if (!stores && seats[index].group == 0) continue;
      members.push_back(
          {{packed(seats[index].core), index, loads_in_flight(team_, index), path, seats[index].group},
           first_load_of(records, index)});
      cores_.push_back(seats[index].core);
      if (stores) computing_cores_++;
    }
  }
  header.member_count = members.size();
  header.members = command_.size();
  for (const Posted& posted : in_posting_order(members, topology.banks.size())) {
    append_record(command_, posted.member);
    first_loads_.push_back(posted.first_load);
  }
  header.postings = append_records<abi::Posting>(command_, std::vector<abi::Posting>(members.size()));

  command_.resize(round_up(command_.size(), abi::Posting::size_unit));
  if (command_.size() >= abi::command_bytes) {
    return pto::decline(
        "", "the steps for all members take over {} bytes; use loops and fewer member guards, or split it",
        abi::command_bytes);
  }
  header.bytes = command_.size();
  std::memcpy(command_.data(), &header, sizeof header);
  return {};
}

uint32_t Blueprint::max_destinations() const {
  uint32_t most = 0;
  for (const Group& group : team_.groups) {
    for (const Rect& piece : group.pieces) most = std::max(most, piece.cores());
  }
  return team_.multicast ? most : 0;
}

bool Blueprint::strays() const {
  return team_.multicast && std::ranges::any_of(team_.groups, &Group::strays);
}

}  // namespace fttt::ops
