// Whose turn it is on each link. A link carries several virtual channels, whose flits interleave. But a
// packet has its channel to itself from its first flit to its last, and a router gives a channel to each of
// its inputs in turn, for one packet of any size. So a stream's share halves at each router where another
// joins it, and small packets starve beside large ones. Source: tt-isa-documentation,
// BlackholeA0/NoC/README.md; boopdotpng/blackhole-py, sims/noc_findings.md.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "runtime/fake/mesh.hpp"

namespace fttt::fake {

// A packet's hold on its route. It takes the links in order, and keeps those that it has while it waits for
// the next.
struct Claim {
  // Lanes 0 to 3 are the static channels for unicasts. These two are pairs of channels, of which a packet
  // takes either.
  static constexpr uint32_t any_request_lane = 4;
  static constexpr uint32_t reply_lane = 5;
  static constexpr uint32_t lane_count = 6;

  Route route;
  uint32_t lane = 0;
  uint32_t links_held = 0;
  Claim* next_waiting = nullptr;
};

class Arbiter {
 public:
  // Returns whether the claim has its whole route. If not, a later release() will return it.
  bool acquire(Claim& claim);
  // Frees the route, and returns the waiting claims that now have theirs. The list lasts until the next
  // release().
  const std::vector<Claim*>& release(const Claim& claim);

 private:
  struct Lane {
    Claim* waiting = nullptr;  // Oldest first.
    uint8_t holders = 0;
    Port last_input = Port::from_niu;
  };

  Lane& lane_at(const Claim& claim, uint32_t step);
  bool advance(Claim& claim);
  static void grant(Lane& lane, Claim& claim);
  static Claim& take_next_waiting(Lane& lane);

  // Each lane is there twice: for packets that have wrapped round the torus, and for the others. So no ring
  // of packets can wait for each other.
  std::array<std::array<std::array<Lane, 2>, link_count>, Claim::lane_count> lanes_{};
  std::vector<Claim*> granted_;
};

}  // namespace fttt::fake
