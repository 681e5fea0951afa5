#include "firmware/rt/channels.hpp"

namespace fttt::rt {

Channels::Channels(Hart& hart, Noc& noc)
    : hart_{hart}, noc_{noc}, own_counter_{address_of(&mailbox().signals[abi::core_number(noc.own_xy())])} {}

// Signals may overtake each other, so they add to the count instead of writing it.
void Channels::signal(Peers peers) {
  noc_.increment_each(peers.first, peers.limit, own_counter_, mailbox().discarded);
}

bool Channels::await(Peers peers, abi::Wait reason) {
  const uint32_t own_xy = noc_.own_xy();
  for (const uint32_t xy : peers) {
    if (xy == own_xy) continue;
    const uint32_t& count = mailbox().signals[abi::core_number(xy)].value;
    const uint8_t taken = taken_[abi::core_number(xy)]++;
    const auto has_come = [&] { return static_cast<uint8_t>(peek(count)) != taken; };
    // A stale count is only ever too low, so the first look needs no fence.
    if (!has_come() && !hart_.await(reason, has_come)) return false;
  }
  return true;
}

bool Channels::send(const Channel& channel, uint32_t from, uint32_t to, uint32_t bytes, abi::Wait reason) {
  const Peers destinations = channel.destinations();
  if (destinations.empty()) return true;
  if (!await(destinations, reason)) return false;
  const bool multicasts = channel.rectangle_count() != 0;
  const Traced range{hart_, multicasts ? abi::Event::multicast : abi::Event::send, bytes};
  if (multicasts) {
    for (uint32_t index = 0; index < channel.rectangle_count(); index++) {
      const abi::Rectangle& rectangle = channel.rectangle(index);
      noc_.multicast(from, bytes, rectangle.corners, rectangle.destinations);
    }
  } else {
    for (const uint32_t xy : destinations) {
      if (xy != noc_.own_xy()) noc_.write(from, xy, to, bytes);
    }
    FT_GUARD(noc_.await_writes());
  }
  // Unicasts need not wait for each other, so they are quicker than a second round of multicasts.
  signal(destinations);
  return true;
}

}  // namespace fttt::rt
