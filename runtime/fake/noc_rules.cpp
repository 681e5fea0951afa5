// What packets in flight may and may not do to each other.
// Source: tt-isa-documentation, BlackholeA0/NoC/README.md and WormholeB0/NoC/Ordering.md.
#include <algorithm>
#include <cstring>

#include "runtime/fake/noc.hpp"
#include "runtime/fake/tile.hpp"

namespace fttt::fake {
namespace {

// Reported from silicon, not documented: after wider multicasts some receivers failed their next boot.
constexpr size_t safe_receivers = 4;

bool overlap(const Location& a, uint32_t a_bytes, const Location& b, uint32_t b_bytes) {
  return a.address < b.address + b_bytes && b.address < a.address + a_bytes;
}

bool in_l1(const Location& location) {
  return location.place->kind == Place::Kind::tensix && location.address < hw::tile::l1_bytes;
}

// For two requests on one static channel and one route.
bool must_follow(const Packet& later, const Packet& earlier) {
  using enum Request::Kind;
  if (earlier.kind == atomic) return later.kind == atomic;
  if (earlier.kind == read || later.kind == atomic) return false;
  if (later.kind == read) return true;
  if (in_l1(later.destination) != in_l1(earlier.destination)) return false;
  return !in_l1(later.destination) ||
         overlap(later.destination, later.bytes, earlier.destination, earlier.bytes);
}

}  // namespace

Packet& Noc::admit(const Request& request) {
  Packet& packet = packets_.take();
  static_cast<Request&>(packet) = request;
  packet.acts_by = 0;
  packet.unfinished = packet.unlanded = 1;
  packet.read_on_landing = packet.source.place->kind == Place::Kind::dram && !context_.adversity.active();
  // It only grows, so that it is not cleared again and again.
  if (!packet.read_on_landing && packet.payload.size() < packet.bytes) packet.payload.resize(packet.bytes);
  ++context_.counters.noc_requests;
  endpoints_.note_use(*packet.remote().place, packet.niu->index(), packet.culprit);
  if (packet.carries_data()) {
    check_source_arrived(packet);
    endpoints_.read(packet.source, {packet.payload.data(), packet.bytes}, packet.culprit);
  }
  if (packet.kind == Request::Kind::multicast) {
    find_receivers(packet);
    check_trees_apart(packet);
    multicasts_.push_back(&packet);
  }
  return packet;
}

void Noc::find_receivers(Packet& packet) {
  const Place& sender = *packet.source.place;
  packet.tree = tree_of(packet.niu->index(), sender.node, packet.rectangle, packet.y_major);
  packet.receivers.clear();
  const auto [low_x, high_x] = std::minmax(packet.rectangle.start.x, packet.rectangle.end.x);
  const auto [low_y, high_y] = std::minmax(packet.rectangle.start.y, packet.rectangle.end.y);
  for (uint8_t y = low_y; y <= high_y; ++y) {
    for (uint8_t x = low_x; x <= high_x; ++x) {
      const Place* core = floorplan_.core_at({x, y});
      if (core != nullptr && (core != &sender || packet.include_sender)) packet.receivers.push_back(core);
    }
  }
  const size_t count = packet.receivers.size();
  if (count == 0) context_.stop(HazardKind::empty_transfer, packet.culprit, "sent a multicast to nobody");
  packet.unfinished = packet.unlanded = count;
  ++context_.counters.multicasts;
  context_.counters.widest_multicast = std::max<uint64_t>(context_.counters.widest_multicast, count);
  if (count <= safe_receivers) return;
  context_.note(
      HazardKind::wide_multicast, packet.culprit,
      "sent one packet to the {} cores from {} to {}; those after the first {} will fail their next boot",
      count, to_string(*packet.receivers.front()), to_string(*packet.receivers.back()), safe_receivers);
  for (size_t index = safe_receivers; index < count; ++index) {
    endpoints_.tile(*packet.receivers[index]).spoil_next_boot(packet.culprit);
  }
}

// Another core can learn that a multicast has landed before its sender does. The sender has only the
// acknowledgements to go by.
void Noc::check_trees_apart(const Packet& packet) {
  for (const Packet* other : multicasts_) {
    if (other->niu->index() != packet.niu->index() || (other->unlanded == 0 && other->niu != packet.niu))
      continue;
    const Routers shared = other->tree & packet.tree;
    if (shared.none()) continue;
    uint32_t router = 0;
    while (!shared[router]) ++router;
    return context_.object(
        HazardKind::multicast_overlap, packet.culprit,
        "its multicast on NoC {} needs the router at mesh ({}, {}) while that of {} is in flight",
        packet.niu->index(), router % hw::grid::mesh_width, router / hw::grid::mesh_width,
        to_string(other->culprit));
  }
}

void Noc::check_source_arrived(const Packet& packet) {
  for (uint32_t noc = 0; noc < noc_count; ++noc) {
    for (const Packet* other : packet.niu->tile().niu(noc).in_flight()) {
      if (other->kind != Request::Kind::read ||
          !overlap(packet.source, packet.bytes, other->destination, other->bytes)) {
        continue;
      }
      return context_.object(
          HazardKind::data_in_flight, packet.culprit,
          "sends {} bytes from {:#x} before the reply to the read at pc {:#x} has filled them", packet.bytes,
          packet.source.address, other->culprit.pc);
    }
  }
}

void Noc::check_source_unchanged(const Packet& packet) {
  const std::byte* source = &packet.niu->tile().l1_bytes()[packet.source.address];
  if (std::memcmp(source, packet.payload.data(), packet.bytes) == 0) return;
  const auto offset = std::mismatch(source, source + packet.bytes, packet.payload.data()).first - source;
  context_.object(
      HazardKind::source_rewritten, packet.culprit,
      "{:#x} changed while this write of {} bytes from {:#x} was on its way; wait for the acknowledgement",
      packet.source.address + offset, packet.bytes, packet.source.address);
}

bool Noc::is_cut_off(const Packet& packet) {
  const Location& remote = packet.remote();
  return remote.place->kind == Place::Kind::pcie &&
         endpoints_.host_memory().cut_off_since(remote.address, packet.sent_at);
}

// The first cycle at which the packet may act, given those that left its NIU before it.
uint64_t Noc::earliest_turn(const Packet& packet) const {
  uint64_t cycle = 0;
  if (packet.channel == Request::any_channel) return cycle;
  for (const Packet* earlier : packet.niu->in_flight()) {
    if (earlier == &packet) break;
    const bool same_way =
        earlier->channel == packet.channel && earlier->remote().place == packet.remote().place;
    if (same_way && must_follow(packet, *earlier)) cycle = std::max(cycle, earlier->acts_by + 1);
  }
  return cycle;
}

}  // namespace fttt::fake
