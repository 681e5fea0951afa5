#include "runtime/fake/arbiter.hpp"

namespace fttt::fake {
namespace {

// By which port the claim enters the router of the next link that it needs.
Port input_of(const Claim& claim) { return claim.route.links[claim.links_held - 1].port(); }

}  // namespace

Arbiter::Lane& Arbiter::lane_at(const Claim& claim, uint32_t step) {
  const Link link = claim.route.links[step];
  return lanes_[claim.lane][link.index][link.wrapped ? 1 : 0];
}

// The first link, out of the NIU, is not contested: the NIU sends a channel's packets one at a time.
bool Arbiter::acquire(Claim& claim) {
  claim.links_held = 1;
  return advance(claim);
}

bool Arbiter::advance(Claim& claim) {
  const uint32_t channels = claim.lane < Claim::any_request_lane ? 1 : 2;
  while (claim.links_held < claim.route.length) {
    Lane& lane = lane_at(claim, claim.links_held);
    if (lane.holders == channels) {
      Claim** end = &lane.waiting;
      while (*end != nullptr) end = &(*end)->next_waiting;
      claim.next_waiting = nullptr;
      *end = &claim;
      return false;
    }
    grant(lane, claim);
  }
  return true;
}

void Arbiter::grant(Lane& lane, Claim& claim) {
  ++lane.holders;
  lane.last_input = input_of(claim);
  ++claim.links_held;
}

Claim& Arbiter::take_next_waiting(Lane& lane) {
  const auto turns_away = [&](const Claim& claim) {
    return (static_cast<uint32_t>(input_of(claim)) + port_count - 1 -
            static_cast<uint32_t>(lane.last_input)) %
           port_count;
  };
  Claim** next = &lane.waiting;
  for (Claim** other = next; *other != nullptr; other = &(*other)->next_waiting) {
    if (turns_away(**other) < turns_away(**next)) next = other;
  }
  Claim& claim = **next;
  *next = claim.next_waiting;
  return claim;
}

// From the far end, so that those who already wait at a link come before those whom this release lets through
// to it.
const std::vector<Claim*>& Arbiter::release(const Claim& claim) {
  granted_.clear();
  for (uint32_t step = claim.route.length - 1; step != 0; --step) {
    Lane& lane = lane_at(claim, step);
    --lane.holders;
    if (lane.waiting == nullptr) continue;
    Claim& next = take_next_waiting(lane);
    grant(lane, next);
    if (advance(next)) granted_.push_back(&next);
  }
  return granted_;
}

}  // namespace fttt::fake
