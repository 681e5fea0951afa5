// When packets leave and when they arrive.
#include "runtime/fake/noc.hpp"

#include <cmath>
#include <cstring>

#include "runtime/fake/tile.hpp"
#include "runtime/fake/timing.hpp"

namespace fttt::fake {
namespace {

uint64_t whole_cycles(double cycles) { return static_cast<uint64_t>(std::llround(cycles)); }

double bank_cycles(uint32_t bytes) { return timing::dram_request + bytes / timing::dram_bytes_per_cycle; }

uint32_t read_latency(const Place& source) {
  if (source.kind == Place::Kind::dram) return timing::dram_read;
  return source.kind == Place::Kind::pcie ? 2 * timing::pcie_one_way : timing::l1_read;
}

}  // namespace

template <Noc::Leave leave>
void Noc::enqueue(Outlet& outlet, Packet& packet) {
  const bool idle = outlet.first == nullptr;
  packet.next_in_outlet = nullptr;
  (idle ? outlet.first : outlet.last->next_in_outlet) = &packet;
  outlet.last = &packet;
  if (idle) pump<leave>(outlet);
}

// Outlets keep fractions of a cycle, so that rounding does not slow a stream of short packets.
template <Noc::Leave leave>
void Noc::pump(Outlet& outlet) {
  while (outlet.first != nullptr) {
    if (const auto due = static_cast<uint64_t>(outlet.free_at); due > context_.now()) {
      return context_.scheduler.at(due, [this, &outlet] { pump<leave>(outlet); });
    }
    Packet& packet = *outlet.first;
    outlet.first = packet.next_in_outlet;
    outlet.free_at = (this->*leave)(packet, std::max(outlet.free_at, static_cast<double>(context_.now())));
  }
}

void Noc::send(Packet& packet) {
  Outlet& outlet = packet.niu->outlet(packet.channel);
  if (const uint32_t delay = context_.adversity.initiator_delay(); delay != 0) {
    outlet.free_at = std::max(outlet.free_at, static_cast<double>(context_.now() + delay));
  }
  enqueue<&Noc::leave_niu>(outlet, packet);
}

double Noc::leave_niu(Packet& packet, double cycle) {
  packet.niu->note_departure(packet);
  if (packet.kind == Request::Kind::multicast) return leave_as_multicast(packet, cycle);
  return packet.carries_data() ? leave_as_write(packet, cycle) : leave_as_question(packet, cycle);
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
    context_.scheduler.at(packet.acts_by,
                          [this, &outlet, &packet] { enqueue<&Noc::leave_as_read_reply>(outlet, packet); });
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
  double sent = mesh_.carry(noc, source.node, reader.node, packet.bytes, cycle);
  double next = sent;
  if (source.kind == Place::Kind::dram) {
    context_.counters.dram_read_bytes += packet.bytes;
    sent = std::max(sent, banks_[source.bank].occupy(cycle, bank_cycles(packet.bytes)));
    next = std::max(sent, cycle + timing::dram_port_interval);
  } else if (source.kind == Place::Kind::pcie) {
    next = sent = std::max(sent, from_host_.occupy(cycle, packet.bytes / timing::host_read_rate));
  }
  const uint32_t flight = flight_cycles(noc, source.node, reader.node);
  deliver(packet, reader, whole_cycles(cycle) + flight, whole_cycles(sent) + flight);
  return next;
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
  const double sent = mesh_.carry(noc, from, receiver.node, packet.bytes, cycle);
  const uint32_t flight = timing::niu_issue + flight_cycles(noc, from, receiver.node);
  double stored = sent + flight;
  if (receiver.kind == Place::Kind::dram) {
    context_.counters.dram_write_bytes += packet.bytes;
    stored = std::max(stored, banks_[receiver.bank].occupy(cycle + flight, bank_cycles(packet.bytes)));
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
