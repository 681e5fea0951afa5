// The routers and links of both NoCs: routes, distances and contention.
#pragma once

#include <algorithm>
#include <array>
#include <bitset>
#include <cstdint>

#include "runtime/fake/floorplan.hpp"

namespace fttt::fake {

inline constexpr uint32_t noc_count = 2;

// Something that does one job at a time, such as a link or a DRAM bank.
class Resource {
 public:
  // Returns when a job that is offered at `cycle` ends.
  double occupy(double cycle, double duration) { return free_at_ = std::max(free_at_, cycle) + duration; }

 private:
  double free_at_ = 0;
};

// A multicast's corners, in the direction that its NoC flows.
struct Rectangle {
  Node start, end;
};

using Routers = std::bitset<Node::count>;

// NoC 0 flows right, then down. NoC 1 flows up, then left. Both wrap round.
uint32_t hops_between(uint32_t noc, Node from, Node to);
// From one NIU to another, for a packet that nothing holds up.
uint32_t flight_cycles(uint32_t noc, Node from, Node to);
// The routers that a multicast passes.
Routers tree_of(uint32_t noc, Node from, const Rectangle& to, bool y_major);
// How long a packet with this much data keeps a link busy.
double packet_cycles(uint32_t bytes);

class Mesh {
 public:
  // Charges a packet that starts at `cycle` to every link on its way. Returns when its last flit can leave
  // the sender, which is when the busiest of those links has had time for it.
  double carry(uint32_t noc, Node from, Node to, uint32_t bytes, double cycle);
  double carry(uint32_t noc, Node from, const Rectangle& to, bool y_major, uint32_t bytes, double cycle);

 private:
  struct Router {
    Resource from_niu, to_niu;
    std::array<Resource, 2> onward;  // Along x and along y.
  };

  std::array<std::array<Router, Node::count>, noc_count> routers_;
};

}  // namespace fttt::fake
