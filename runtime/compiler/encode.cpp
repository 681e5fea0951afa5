#include "runtime/compiler/encode.hpp"

#include <algorithm>
#include <cstring>

namespace fttt::compiler {
namespace {

constexpr uint32_t unit = abi::Posting::size_unit;

// Records as a member holds them. An offset counts from the start of the head.
class RecordWriter {
 public:
  template <class Record>
  uint32_t reserve(size_t count) {
    const size_t offset = round_up(bytes_.size(), alignof(Record));
    bytes_.resize(offset + count * sizeof(Record));
    return offset;
  }

  template <class Record>
  void put(uint32_t offset, std::span<const Record> records) {
    std::ranges::copy(std::as_bytes(records), bytes_.begin() + offset);
  }

  // Equal lists are written once.
  template <class Record>
  uint32_t share(const std::vector<Record>& records) {
    if (records.empty()) return 0;
    const auto bytes = std::as_bytes(std::span{records});
    const auto [known, is_new] = shared_.try_emplace({alignof(Record), {bytes.begin(), bytes.end()}}, 0);
    if (is_new) put<Record>(known->second = reserve<Record>(records.size()), records);
    return known->second;
  }

  uint32_t end_part() {
    bytes_.resize(round_up(bytes_.size(), unit));
    return bytes_.size();
  }

  const std::vector<std::byte>& bytes() const { return bytes_; }

 private:
  std::vector<std::byte> bytes_;
  std::map<std::pair<size_t, std::vector<std::byte>>, uint32_t> shared_;
};

// Whether anything that a member does can be seen elsewhere.
bool has_results(const library::Path& path) {
  return std::ranges::any_of(path.list.steps, [](const library::NamedStep& named) {
    if (named.step.op == abi::Op::exchange) return true;
    const abi::Operation& operation = abi::operation(named.step.op);
    return named.source && operation.reader == abi::mover_reader && operation.record != abi::Record::copy &&
           operation.record != abi::Record::convert;
  });
}

// Two keep a bank busy. A member that changes banks always shares with one reader more than the rest, and
// would be left to finish alone, at the speed of its own arithmetic; a third load gives it the larger share.
uint8_t loads_in_flight(const library::Placement& placement, uint32_t member) {
  return member < placement.straddles.size() && placement.straddles[member] ? 3 : 2;
}

// Neighbours tend to read one bank. Taking one from each run in turn gets every bank started early.
std::vector<size_t> posting_order(size_t count, size_t banks) {
  std::vector<size_t> order;
  for (size_t round = 0; order.size() < count; round++) {
    for (size_t bank = 0; bank < banks; bank++) {
      const size_t place = ceil_div(bank * count, banks) + round;
      if (place < ceil_div((bank + 1) * count, banks)) order.push_back(place);
    }
  }
  return order;
}

class Encoder {
 public:
  Encoder(Executable& executable, const Topology& topology)
      : executable_{executable},
        schedule_{executable.schedule},
        topology_{topology},
        cores_{schedule_.placement.cores()} {}

  pto::Verdict<void> run() {
    choose_members();
    const uint32_t head_bytes = reserve_head();
    if (head_bytes + members_.size() * sizeof(abi::Posting) > abi::command_bytes) {
      return pto::decline("", "the table of {} tensors and {} scalars does not fit a command of {} bytes",
                          schedule_.tensors.size(), executable_.scalars.size(), abi::command_bytes);
    }
    header_.members = out_.reserve<abi::Member>(members_.size());
    const std::span<const abi::Term> terms = schedule_.terms.terms();
    header_.terms = out_.reserve<abi::Term>(terms.size());
    out_.put(header_.terms, terms);
    header_.words = out_.share(schedule_.words.words());
    if (schedule_.l1_bytes != 0) header_.holders = write_holders();
    for (Seat& member : members_) {
      member.record.channels = write_channel_ends(member.record.index);
      member.record.own = out_.share(schedule_.own.of_member(member.record.index));
    }
    FT_TRY(write_paths());
    write_members();

    header_.postings = head_bytes;
    header_.bytes = round_up<uint32_t>(head_bytes + members_.size() * sizeof(abi::Posting), unit);
    out_.put<abi::Command>(0, {&header_, 1});
    write_places_in_l1();
    executable_.head.assign(out_.bytes().begin(), out_.bytes().begin() + head_bytes);
    executable_.code.assign(out_.bytes().begin() + head_bytes, out_.bytes().end());
    return {};
  }

 private:
  struct Seat {
    abi::Member record;
    size_t path;
  };

  // A member with no results is left out, unless others send to it.
  void choose_members() {
    std::vector<size_t> path_of(cores_.size());
    std::vector<bool> computes;
    for (const library::Path& path : schedule_.paths) {
      for (const uint32_t member : path.members) path_of[member] = computes.size();
      computes.push_back(has_results(path));
    }
    uint8_t index = 0;
    for (size_t group = 0; group < schedule_.placement.groups.size(); group++) {
      for (uint32_t place = 0; place < schedule_.placement.groups[group].box.cores(); place++, index++) {
        const auto is_on = [&](const library::Channel& channel) {
          return channel[index] != library::ChannelEnds{};
        };
        if (!computes[path_of[index]] && !schedule_.placement.grid &&
            std::ranges::none_of(schedule_.channels, is_on))
          continue;
        members_.push_back({{index, static_cast<uint8_t>(group), static_cast<uint8_t>(place),
                             loads_in_flight(schedule_.placement, index), 0, 0, 0},
                            path_of[index]});
        executable_.cores.push_back(cores_[index]);
        if (computes[path_of[index]]) executable_.computing_cores++;
      }
    }
  }

  uint32_t reserve_head() {
    header_.kind = abi::CommandKind::run;
    header_.member_count = members_.size();
    for (size_t bank = 0; bank < topology_.banks.size(); bank++) {
      header_.bank_xy[0][bank] = packed(topology_.banks[bank].noc0);
      header_.bank_xy[1][bank] = packed(topology_.banks[bank].noc1);
    }
    out_.reserve<abi::Command>(1);
    out_.reserve<uint32_t>(executable_.scalars.size() + schedule_.settled.count());
    header_.tensors = out_.reserve<abi::TensorPlace>(schedule_.tensors.size());
    return out_.end_part();
  }

  // All members read a stripe at about the same time, so consecutive ones lie in different columns of the
  // chip, whose links NoC 1 takes first.
  uint32_t write_holders() {
    std::map<uint16_t, uint32_t> seen;
    std::vector<std::pair<uint32_t, uint16_t>> ranked;
    ranked.reserve(cores_.size());
    for (const NocCoord core : cores_) ranked.emplace_back(seen[core.x]++, packed(core));
    std::ranges::stable_sort(ranked, {}, &std::pair<uint32_t, uint16_t>::first);
    std::vector<uint16_t> holders;
    holders.reserve(ranked.size());
    for (const auto& [rank, xy] : ranked) holders.push_back(xy);
    return out_.share(holders);
  }

  void write_places_in_l1() {
    for (size_t index = 0; index < schedule_.tensors.size(); index++) {
      const library::TensorUse& use = schedule_.tensors[index];
      if (use.l1_stripe_tiles == 0) continue;
      const abi::TensorPlace place{
          .address = static_cast<uint32_t>(abi::l1::trace - schedule_.l1_bytes + use.offset),
          .shard_tiles = use.l1_stripe_tiles,
          .tile_bytes = static_cast<uint16_t>(use.shape.tile_bytes()),
          .rotation = 0,
          .long_shards = 0,
          .banks = static_cast<uint8_t>(cores_.size()),
          .spread = abi::Spread::members,
          .announced = 0};
      out_.put<abi::TensorPlace>(header_.tensors + index * sizeof place, {&place, 1});
    }
  }

  uint32_t write_coordinates(const std::vector<uint8_t>& members) {
    std::vector<uint16_t> list;
    list.reserve(members.size());
    for (const uint8_t member : members) list.push_back(packed(cores_[member]));
    return out_.share(list);
  }

  uint32_t write_channel_ends(uint32_t member) {
    std::vector<abi::ChannelEnds> records(schedule_.channels.size());
    for (size_t number = 0; number < records.size(); number++) {
      const library::ChannelEnds& ends = schedule_.channels[number][member];
      std::vector<abi::Rectangle> rectangles;
      rectangles.reserve(ends.rectangles.size());
      for (const Rect& piece : ends.rectangles)
        rectangles.push_back({hw::niu::pack_rectangle(packed(piece.high), packed(piece.low)), piece.cores()});
      abi::ChannelEnds& record = records[number];
      record.sources = write_coordinates(ends.sources);
      record.destinations = write_coordinates(ends.destinations);
      record.rectangles = out_.share(rectangles);
      record.source_count = ends.sources.size();
      record.destination_count = ends.destinations.size();
      record.rectangle_count = rectangles.size();
    }
    return out_.share(records);
  }

  // Buffers start where the executable ends, so its size must be known before they get their addresses.
  pto::Verdict<void> write_paths() {
    std::vector<NumberedPath> numbered;
    for (const library::Path& path : schedule_.paths) {
      NumberedPath one = FT_TRY(number_buffers(path));
      path_offsets_.push_back(out_.reserve<abi::Path>(1));
      out_.reserve<abi::Buffer>(one.writers.size());
      out_.reserve<abi::Step>(path.list.steps.size());
      numbered.push_back(std::move(one));
      if (out_.bytes().size() > max_executable_bytes) {
        return pto::decline("",
                            "the steps for all members take over {} bytes; split the graph, or use loops and "
                            "fewer member guards",
                            max_executable_bytes);
      }
    }
    const uint32_t first_address = std::max(abi::l1::buffers, abi::l1::launch + out_.end_part());
    for (size_t path = 0; path < numbered.size(); path++) {
      PathRecords records =
          FT_TRY(lay_out_buffers(std::move(numbered[path]), schedule_.paths[path], schedule_, first_address));
      const abi::Path counts{static_cast<uint32_t>(records.buffers.size()), schedule_.paths[path].first_step,
                             static_cast<uint32_t>(records.steps.size())};
      const uint32_t buffers = path_offsets_[path] + sizeof counts;
      out_.put<abi::Path>(path_offsets_[path], {&counts, 1});
      out_.put<abi::Buffer>(buffers, records.buffers);
      out_.put<abi::Step>(buffers + counts.buffer_count * sizeof(abi::Buffer), records.steps);
      executable_.paths.push_back(std::move(records));
    }
    return {};
  }

  void write_members() {
    std::vector<abi::Member> records;
    for (const size_t place : posting_order(members_.size(), topology_.banks.size())) {
      const Seat& member = members_[place];
      records.push_back(member.record);
      records.back().path = path_offsets_[member.path];
      executable_.members.push_back({cores_[member.record.index], first_load_of(member)});
    }
    out_.put<abi::Member>(header_.members, records);
  }

  FirstLoad first_load_of(const Seat& member) const {
    const PathRecords& records = executable_.paths[member.path];
    std::array<uint32_t, abi::variable::first_scalar> known{};
    known[abi::variable::member] = member.record.index;
    known[abi::variable::group] = member.record.group;
    known[abi::variable::place] = member.record.place;
    const auto value_of = [&](uint32_t variable) -> Index {
      if (variable >= abi::variable::first_own) return schedule_.own.values(variable)[member.record.index];
      return variable < known.size() ? Index{known[variable]} : Index::variable(variable);
    };
    FirstLoad load;
    if (schedule_.has_subroutines()) return load;  // A long launch would gain little.
    for (size_t index = 0; index < records.steps.size(); index++) {
      const abi::Step& step = records.steps[index];
      if (step.op == abi::Op::repeat) {
        if ((step.roles & abi::role::stream) == 0 || step.loop.first == step.loop.limit) {
          index += step.loop.length;
          continue;
        }
        known[step.loop.variable] = step.loop.first;
        if (step.loop.limit_variable != 0)
          load.loop_scalars.push_back(step.loop.limit_variable - abi::variable::first_scalar);
      }
      if (step.op != abi::Op::load_weight) continue;
      const Index tile = schedule_.terms.index(step.transfer.tensor_tile);
      load.first_tile = tile.constant();
      for (const auto& [variable, factor] : tile.terms())
        load.first_tile = std::move(load.first_tile) + value_of(variable) * factor;
      load.tensor = step.transfer.tensor;
      load.run_tiles = step.transfer.run_tiles;
      load.l1_address = records.buffers[step.target].address;
      break;
    }
    return load;
  }

  Executable& executable_;
  const library::Schedule& schedule_;
  const Topology& topology_;
  std::vector<NocCoord> cores_;
  std::vector<Seat> members_;
  std::vector<uint32_t> path_offsets_;
  abi::Command header_{};
  RecordWriter out_;
};

}  // namespace

pto::Verdict<void> encode(Executable& executable, const Topology& topology) {
  return Encoder{executable, topology}.run();
}

}  // namespace fttt::compiler
