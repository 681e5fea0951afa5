// When packets leave and when they arrive.
#include "runtime/fake/noc.hpp"

#include <cmath>
#include <cstring>

#include "runtime/fake/tile.hpp"
#include "runtime/fake/timing.hpp"

namespace fttt::fake {
namespace {

uint64_t whole_cycles(double cycles) { return static_cast<uint64_t>(std::llround(cycles)); }

uint32_t read_latency(const Place& source) {
  if (source.kind == Place::Kind::dram) return timing::dram_read;
  return source.kind == Place::Kind::pcie ? 2 * timing::pcie_one_way : timing::l1_read;
}

}  // namespace

void Noc::send(Packet& packet) {
  Outlet& outlet = packet.niu->outlet(packet.channel);
  if (const uint32_t delay = context_.adversity.initiator_delay(); delay != 0) {
    outlet.free_at = std::max(outlet.free_at, static_cast<double>(context_.now() + delay));
  }
  packet.lane = std::min(packet.channel, Claim::any_request_lane);
  enqueue(outlet, packet);
}

void Noc::enqueue(Outlet& outlet, Packet& packet) {
  packet.outlet = &outlet;
  packet.next_in_outlet = nullptr;
  (outlet.first == nullptr ? outlet.first : outlet.last->next_in_outlet) = &packet;
  outlet.last = &packet;
  if (!outlet.busy) pump(outlet);
}

// Outlets keep fractions of a cycle, so that rounding does not slow a stream of short packets.
void Noc::pump(Outlet& outlet) {
  outlet.busy = outlet.first != nullptr;
  if (!outlet.busy) return;
  if (const auto due = static_cast<uint64_t>(outlet.free_at); due > context_.now()) {
    return context_.scheduler.at(due, [this, &outlet] { pump(outlet); });
  }
  Packet& packet = *outlet.first;
  outlet.first = packet.next_in_outlet;
  packet.ready_at = std::max(outlet.free_at, static_cast<double>(context_.now()));
  if (packet.lane == Claim::reply_lane) return start_read_reply(packet);
  start_request(packet);
}

void Noc::start_request(Packet& packet) {
  packet.niu->note_departure(packet);
  if (packet.kind == Request::Kind::multicast) {
    // It needs no turn, since no other multicast may be on its tree.
    packet.outlet->free_at = leave_as_multicast(packet, packet.ready_at);
    return pump(*packet.outlet);
  }
  packet.route =
      route_between(packet.niu->index(), packet.niu->tile().place().node, packet.remote().place->node);
  claim_route(packet);
}

// DRAM and the host are slower than a link. Their replies claim a route only for as long as the link needs.
void Noc::start_read_reply(Packet& packet) {
  const Place& source = *packet.source.place;
  const double cycle = packet.ready_at;
  packet.supplied_at = cycle;
  if (source.kind == Place::Kind::dram) {
    context_.counters.dram_read_bytes += packet.bytes;
    packet.supplied_at = banks_[source.bank].read(cycle, packet.source.address, packet.bytes);
    packet.outlet->free_at = std::max(packet.supplied_at, cycle + timing::dram_port_interval);
  } else if (source.kind == Place::Kind::pcie) {
    packet.supplied_at = from_host_.occupy(cycle, packet.bytes / timing::host_read_rate);
    packet.outlet->free_at = packet.supplied_at;
  }
  packet.route = route_between(packet.niu->index(), source.node, packet.destination.place->node);
  packet.ready_at = std::max(cycle, packet.supplied_at - packet_cycles(packet.bytes));
  const auto due = static_cast<uint64_t>(packet.ready_at);
  if (due <= context_.now()) return claim_route(packet);
  context_.scheduler.at(due, [this, &packet] { claim_route(packet); });
}

void Noc::claim_route(Packet& packet) {
  if (arbiter_.acquire(packet)) leave(packet);
}

// The packet has its route, and holds it and its outlet until its last flit has left.
void Noc::leave(Packet& packet) {
  const double cycle = std::max(packet.ready_at, static_cast<double>(context_.now()));
  const bool is_reply = packet.lane == Claim::reply_lane;
  double sent = 0;
  if (is_reply) {
    sent = leave_as_read_reply(packet, cycle);
  } else {
    sent = packet.carries_data() ? leave_as_write(packet, cycle) : leave_as_question(packet, cycle);
  }
  context_.scheduler.at(static_cast<uint64_t>(sent), [this, &packet] {
    for (Claim* next : arbiter_.release(packet)) leave(static_cast<Packet&>(*next));
  });
  // A bank can be working on its next read while this reply leaves.
  const bool from_bank = is_reply && packet.source.place->kind == Place::Kind::dram;
  Outlet& outlet = *packet.outlet;
  outlet.free_at = std::max(outlet.free_at, from_bank ? cycle : sent);
  pump(outlet);
}

// A read or an atomic: one flit out, and the data comes back.
double Noc::leave_as_question(Packet& packet, double cycle) {
  const uint32_t noc = packet.niu->index();
  const Place& source = *packet.source.place;
  const uint64_t arrives = whole_cycles(cycle) + timing::niu_issue +
                           flight_cycles(noc, packet.niu->tile().place().node, source.node) +
                           context_.adversity.packet_delay();
  packet.acts_by = std::max(arrives + read_latency(source), earliest_turn(packet));
  if (packet.kind == Request::Kind::atomic) {
    context_.scheduler.at(packet.acts_by, [this, &packet] { add_atomically(packet); });
  } else {
    Outlet& outlet = reply_outlets_[noc][source.node.index()];
    context_.scheduler.at(packet.acts_by, [this, &outlet, &packet] {
      packet.lane = Claim::reply_lane;
      enqueue(outlet, packet);
    });
  }
  return cycle + packet_cycles(0);
}

double Noc::leave_as_read_reply(Packet& packet, double cycle) {
  const uint32_t noc = packet.niu->index();
  const Place& source = *packet.source.place;
  const Place& reader = *packet.destination.place;
  if (is_cut_off(packet)) {
    std::fill_n(packet.payload.begin(), packet.bytes, std::byte{0xFF});
  } else if (!packet.read_on_landing) {
    endpoints_.read(packet.source, {packet.payload.data(), packet.bytes}, packet.culprit);
  }
  const double sent = std::max(packet.supplied_at, mesh_.carry(packet.route, packet.bytes, cycle));
  const uint32_t flight = flight_cycles(noc, source.node, reader.node);
  deliver(packet, reader, whole_cycles(cycle) + flight, whole_cycles(sent) + flight);
  return sent;
}

void Noc::add_atomically(Packet& packet) {
  uint32_t value = 0;
  endpoints_.read(packet.source, {packet.payload.data(), sizeof value}, packet.culprit);
  std::memcpy(&value, packet.payload.data(), sizeof value);
  value += packet.operand;
  endpoints_.write(packet.source, std::as_bytes(std::span{&value, 1}), packet.culprit);
  if (!packet.reply_wanted) return finish_part(packet);
  const Place& sender = *packet.destination.place;
  const uint64_t arrives =
      context_.now() + flight_cycles(packet.niu->index(), packet.source.place->node, sender.node);
  deliver(packet, sender, arrives, arrives);
}

double Noc::leave_as_write(Packet& packet, double cycle) {
  const uint32_t noc = packet.niu->index();
  const Node from = packet.source.place->node;
  const Place& receiver = *packet.destination.place;
  double sent = mesh_.carry(packet.route, packet.bytes, cycle);
  const uint32_t flight = timing::niu_issue + flight_cycles(noc, from, receiver.node);
  double stored = sent + flight;
  if (receiver.kind == Place::Kind::dram) {
    context_.counters.dram_write_bytes += packet.bytes;
    const auto written = banks_[receiver.bank].write(cycle, packet.destination.address, packet.bytes);
    sent = std::max(sent, written.accepted);
    stored = std::max(stored, written.stored + flight);
  } else if (receiver.kind == Place::Kind::pcie) {
    stored = std::max(stored, to_host_.occupy(cycle + flight, packet.bytes / timing::host_write_rate));
  }
  const uint64_t first_flit = std::max(whole_cycles(cycle) + flight, earliest_turn(packet));
  deliver(packet, receiver, first_flit, std::max(first_flit, whole_cycles(stored)));
  return sent;
}

// No data leaves until every router of the tree has agreed to carry it.
double Noc::leave_as_multicast(Packet& packet, double cycle) {
  const uint32_t noc = packet.niu->index();
  const Node from = packet.source.place->node;
  const Rectangle& rectangle = packet.rectangle;
  const uint32_t approach_hops = hops_between(noc, from, rectangle.start);
  const double reserved = cycle + approach_hops * timing::reserve_approach_hop +
                          hops_between(noc, rectangle.start, rectangle.end) * timing::reserve_inner_hop;
  const double sent = mesh_.carry(noc, from, rectangle, packet.y_major, packet.bytes, reserved);
  const uint64_t turn = earliest_turn(packet);
  for (const Place* receiver : packet.receivers) {
    const uint32_t flight =
        timing::niu_issue + approach_hops * timing::hop + flight_cycles(noc, rectangle.start, receiver->node);
    const uint64_t first_flit = std::max(whole_cycles(reserved) + flight, turn);
    deliver(packet, *receiver, first_flit, std::max(first_flit, whole_cycles(sent) + flight));
  }
  return sent;
}

}  // namespace fttt::fake
