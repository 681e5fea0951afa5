// Source: tt-isa-documentation, BlackholeA0/NoC (MemoryMap.md, Alignment.md, Atomics.md, Counters.md). What
// the vendor's simulator refuses is refused here too.
#include "runtime/fake/niu.hpp"

#include "runtime/fake/noc.hpp"
#include "runtime/fake/tile.hpp"

namespace fttt::fake {
namespace {

namespace ctrl = hw::niu::ctrl;

constexpr uint32_t xy_bits = 12;
constexpr uint32_t channel_mask = 7;
constexpr uint32_t first_multicast_channel = 4;
constexpr uint32_t accumulate_in_l1 = 1U << 31;
constexpr uint32_t outstanding_mask = 0xFF;
constexpr uint32_t length_high = 0x24;
constexpr uint32_t modelled_flags = ctrl::kind_mask | ctrl::reply_wanted | ctrl::multicast | ctrl::static_vc |
                                    ctrl::reserve_path | channel_mask << ctrl::vc_shift | ctrl::y_major |
                                    ctrl::include_sender;

// Counters hold whatever earlier software left. The worst that it can leave is a value about to wrap.
uint32_t nearly_wrapped(Random& random) { return ~random.below(8); }

uint32_t transaction_at(uint32_t offset) { return (offset - hw::niu::outstanding(0)) / sizeof(uint32_t); }

uint32_t physical_id_of(Node node, uint32_t noc) {
  if (noc == 0) return hw::niu::pack_xy(node.x, node.y);
  return hw::niu::pack_xy(hw::grid::mesh_width - 1 - node.x, hw::grid::mesh_height - 1 - node.y);
}

}  // namespace

Niu::Niu(Context& context, Noc& noc, Tile& tile, uint32_t index)
    : context_{context},
      noc_{noc},
      tile_{tile},
      index_{index},
      physical_id_{physical_id_of(tile.place().node, index)},
      translated_id_{hw::niu::pack_xy(tile.place().x, tile.place().y)},
      atomic_replies_{nearly_wrapped(context.garbage)},
      write_acks_{nearly_wrapped(context.garbage)},
      read_replies_{nearly_wrapped(context.garbage)} {
  for (uint32_t& count : outstanding_) count = context.garbage.below(outstanding_mask + 1);
  for (Initiator& initiator : initiators_) {
    for (uint32_t& field : initiator.fields) field = static_cast<uint32_t>(context.garbage.next());
  }
}

const uint32_t& Niu::read(uint32_t offset, const Culprit& culprit) {
  switch (offset) {
    case hw::niu::atomic_replies:
      return atomic_replies_;
    case hw::niu::write_acks:
      return write_acks_;
    case hw::niu::read_replies:
      return read_replies_;
    case hw::niu::physical_node_id:
      return physical_id_;
    case hw::niu::translated_node_id:
      return translated_id_;
    case hw::niu::config:
      return config_;
    default:
      break;
  }
  if (const uint32_t id = transaction_at(offset); id < hw::niu::transaction_count) return outstanding_[id];
  if (offset / hw::niu::initiator_stride < initiators_.size()) {
    Initiator& initiator = initiators_[offset / hw::niu::initiator_stride];
    const uint32_t field = offset % hw::niu::initiator_stride;
    if (field < sizeof initiator.fields) return initiator.fields[field / sizeof(uint32_t)];
    if (field == hw::niu::send) {
      if (initiator.busy == 0) initiator.unconfirmed = nullptr;
      return initiator.busy;
    }
  }
  context_.stop(HazardKind::unmodelled, culprit, "read offset {:#x} of the NIU of NoC {}", offset, index_);
}

void Niu::write(uint32_t offset, uint32_t value, Hart& writer) {
  const uint32_t number = offset / hw::niu::initiator_stride;
  const uint32_t field = offset % hw::niu::initiator_stride;
  const bool sends = field == hw::niu::send && value == 1;
  if (number >= initiators_.size() || field == length_high ||
      (field > hw::niu::multicast_exclusion && !sends)) {
    context_.stop(HazardKind::unmodelled, writer.culprit(),
                  "wrote {:#x} to offset {:#x} of the NIU of NoC {}", value, offset, index_);
  }
  Initiator& initiator = initiators_[number];
  if (initiator.unconfirmed != nullptr) {
    context_.stop(HazardKind::initiator_busy, writer.culprit(),
                  "wrote to initiator {} of NoC {} without seeing it free after the request sent at pc {:#x}",
                  number, index_, initiator.unconfirmed->culprit.pc);
  }
  if (sends) return send(number, writer);
  initiator.fields[field / sizeof(uint32_t)] = value;
}

std::string Niu::describe_register(uint32_t offset) {
  if (offset == hw::niu::atomic_replies) return "atomic replies";
  if (offset == hw::niu::write_acks) return "write acknowledgements";
  if (offset == hw::niu::read_replies) return "read replies";
  if (const uint32_t id = transaction_at(offset); id < hw::niu::transaction_count)
    return fmt::format("requests open under id {}", id);
  if (offset % hw::niu::initiator_stride != hw::niu::send) return fmt::format("register {:#x}", offset);
  return fmt::format("initiator {} busy", offset / hw::niu::initiator_stride);
}

void Niu::read_flags(const Initiator& initiator, Request& request) const {
  const uint32_t flags = initiator.field(hw::niu::control);
  const auto has = [flags](uint32_t flag) { return (flags & flag) != 0; };
  const auto refuse = [&](HazardKind kind, std::string_view why) {
    context_.stop(kind, request.culprit, "sent a request with control word {:#x} on NoC {}: {}", flags,
                  index_, why);
  };
  const uint32_t kind = flags & ctrl::kind_mask;
  if (kind == ctrl::write && has(ctrl::inline_data)) {
    refuse(HazardKind::inline_write, "Blackhole cannot safely write inline to L1 or DRAM");
  }
  if (kind == ctrl::kind_mask) refuse(HazardKind::bad_request, "kind 3 is reserved");
  if (has(accumulate_in_l1)) refuse(HazardKind::bad_request, "bit 31 is unsafe");
  if (has(~modelled_flags)) refuse(HazardKind::unmodelled, "it is linked, masked or has a priority");
  if (has(ctrl::multicast) && kind != ctrl::write)
    refuse(HazardKind::bad_request, "only a write can multicast");
  if (has(ctrl::multicast) && !has(ctrl::reserve_path)) {
    refuse(HazardKind::bad_request, "a multicast that reserves no path can deadlock");
  }
  if (kind == ctrl::read && !has(ctrl::reply_wanted)) refuse(HazardKind::bad_request, "a read needs bit 4");
  if (has(ctrl::static_vc)) {
    request.channel = flags >> ctrl::vc_shift & channel_mask;
    if (request.channel >= Request::static_channels ||
        (request.channel >= first_multicast_channel) != has(ctrl::multicast)) {
      refuse(HazardKind::bad_request, "channels 0 to 3 are for unicasts, 4 and 5 for multicasts");
    }
  }
  request.transaction =
      initiator.field(hw::niu::packet_tag) >> hw::niu::transaction_shift & (hw::niu::transaction_count - 1);
  if (initiator.field(hw::niu::packet_tag) != request.transaction << hw::niu::transaction_shift) {
    refuse(HazardKind::unmodelled, "its tag register holds more than a transaction id");
  }
  if (has(ctrl::multicast) && initiator.field(hw::niu::multicast_exclusion) != 0) {
    refuse(HazardKind::unmodelled, "its exclusion register is not 0");
  }

  if (kind == ctrl::write) {
    request.kind = has(ctrl::multicast) ? Request::Kind::multicast : Request::Kind::write;
  } else {
    request.kind = kind == ctrl::read ? Request::Kind::read : Request::Kind::atomic;
  }
  request.reply_wanted = has(ctrl::reply_wanted);
  request.y_major = has(ctrl::y_major);
  request.include_sender = has(ctrl::include_sender);
}

Rectangle Niu::read_rectangle(uint32_t corners, const Culprit& culprit) const {
  const Place& start = noc_.floorplan().at(corners >> xy_bits);
  const Place& end = noc_.floorplan().at(corners);
  for (const Place* corner : {&start, &end}) {
    if (corner->kind == Place::Kind::tensix) continue;
    context_.stop(corner->kind == Place::Kind::dead ? HazardKind::dead_tile : HazardKind::bad_address,
                  culprit, "a multicast's corner {} is no working core", to_string(*corner));
  }
  const Place& low = index_ == 0 ? start : end;
  const Place& high = index_ == 0 ? end : start;
  if (low.x > high.x || low.y > high.y) {
    context_.stop(
        HazardKind::bad_request, culprit,
        "a multicast from corner {} to {} wraps round the chip: NoC 0 starts at the low corner, and "
        "NoC 1 at the high one; this is NoC {}",
        to_string(start), to_string(end), index_);
  }
  return {start.node, end.node};
}

Request Niu::read_request(uint32_t number, const Culprit& culprit) {
  const Initiator& initiator = initiators_[number];
  const auto location = [&](uint32_t low, uint32_t high, uint32_t xy) {
    return Location{&noc_.floorplan().at(initiator.field(xy)),
                    uint64_t{initiator.field(high)} << 32 | initiator.field(low)};
  };
  Request request;
  request.niu = this;
  request.culprit = culprit;
  request.sent_at = context_.now();
  request.initiator = number;
  read_flags(initiator, request);
  request.source = location(hw::niu::target_low, hw::niu::target_high, hw::niu::target_xy);
  request.destination = location(hw::niu::return_low, hw::niu::return_high, hw::niu::return_xy);
  request.bytes = initiator.field(hw::niu::length);
  if (request.kind == Request::Kind::multicast) {
    request.rectangle = read_rectangle(initiator.field(hw::niu::return_xy), culprit);
  }
  if (request.kind == Request::Kind::atomic) {
    if (request.bytes != hw::niu::atomic_add) {
      context_.stop(HazardKind::unmodelled, culprit, "sent the atomic operation {:#x}", request.bytes);
    }
    request.bytes = sizeof request.operand;
    request.operand = initiator.field(hw::niu::atomic_operand);
  }
  return request;
}

void Niu::check_ends(const Request& request) const {
  const Culprit& culprit = request.culprit;
  const Location& remote = request.remote();
  if (request.bytes == 0) {
    context_.stop(HazardKind::empty_transfer, culprit, "sent a request for 0 bytes to {}",
                  to_string(*remote.place));
  }
  if (request.bytes > hw::niu::max_request_bytes) {
    context_.stop(HazardKind::bad_request, culprit, "sent a request for {} bytes, and the most is {}",
                  request.bytes, hw::niu::max_request_bytes);
  }
  noc_.endpoints().check(remote, request.bytes, culprit);

  const bool atomic = request.kind == Request::Kind::atomic;
  if (!atomic || request.reply_wanted) {
    const Location& own = request.carries_data() ? request.source : request.destination;
    if (own.place != &tile_.place() || own.address >= hw::tile::l1_bytes) {
      context_.stop(HazardKind::bad_request, culprit,
                    "a request's own end is {:#x} of {}, and not this core's L1", own.address,
                    to_string(*own.place));
    }
    noc_.endpoints().check(own, request.bytes, culprit);
  }

  const bool from_l1 = request.source.place->kind == Place::Kind::tensix;
  if (atomic) {
    if (!from_l1 || remote.address >= hw::tile::l1_bytes || remote.address % hw::niu::l1_alignment != 0 ||
        (request.reply_wanted && request.destination.address % request.bytes != 0)) {
      context_.stop(
          HazardKind::bad_request, culprit,
          "an atomic on {:#x} of {} needs the first word of a 16-byte line of L1, and a word for its reply",
          remote.address, to_string(*remote.place));
    }
    return;
  }
  const uint32_t alignment = from_l1 ? hw::niu::l1_alignment : hw::niu::dram_read_alignment;
  if ((request.source.address - request.destination.address) % alignment != 0) {
    context_.stop(HazardKind::misaligned_transfer, culprit,
                  "moves {:#x} of {} to {:#x} of {}, which differ modulo {}", request.source.address,
                  to_string(*request.source.place), request.destination.address,
                  to_string(*request.destination.place), alignment);
  }
}

void Niu::send(uint32_t number, Hart& sender) {
  const Request request = read_request(number, sender.culprit());
  check_ends(request);
  if (request.carries_data()) sender.check_stores_landed(request.source.address, request.bytes);
  if (!request.carries_data() && request.reply_wanted)
    sender.expect_reply(request.destination.address, request.bytes);
  Packet& packet = noc_.admit(request);
  in_flight_.push_back(&packet);
  if (request.reply_wanted) ++outstanding_[request.transaction] &= outstanding_mask;
  initiators_[number].busy = 1;
  initiators_[number].unconfirmed = &packet;
  tile_.wake_pollers();
  if (in_flight_.size() > timing::most_requests_in_flight) {
    ++held_back_;
  } else {
    noc_.send(packet);
  }
}

void Niu::note_departure(const Packet& packet) {
  initiators_[packet.initiator].busy = 0;
  tile_.wake_pollers();
}

void Niu::count_reply(const Packet& packet) {
  --outstanding_[packet.transaction] &= outstanding_mask;
  if (packet.carries_data()) {
    ++write_acks_;
  } else {
    ++(packet.kind == Request::Kind::read ? read_replies_ : atomic_replies_);
  }
  tile_.wake_pollers();
}

void Niu::retire(const Packet& packet) {
  Initiator& initiator = initiators_[packet.initiator];
  if (initiator.unconfirmed == &packet) initiator.unconfirmed = nullptr;
  in_flight_.erase(std::find(in_flight_.begin(), in_flight_.end(), &packet));
  if (held_back_ != 0) noc_.send(*in_flight_[in_flight_.size() - held_back_--]);
}

}  // namespace fttt::fake
