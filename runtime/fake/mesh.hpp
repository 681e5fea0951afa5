// The routers and links of both NoCs: routes, distances and bandwidth.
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

// A router's links: onward along each axis, and those of its NIU.
enum class Port : uint8_t { x, y, from_niu, to_niu };
inline constexpr uint32_t port_count = 4;
inline constexpr uint32_t link_count = noc_count * Node::count * port_count;

struct Link {
  Port port() const { return static_cast<Port>(index % port_count); }

  uint16_t index = 0;
  bool wrapped = false;  // The route has gone round the end of this link's row or column.
};

// A unicast's links, from one NIU to another.
struct Route {
  std::array<Link, hw::grid::mesh_width + hw::grid::mesh_height> links;
  uint32_t length = 0;
};

// NoC 0 flows right, then down. NoC 1 flows up, then left. Both wrap round.
uint32_t hops_between(uint32_t noc, Node from, Node to);
// From one NIU to another, for a packet that nothing holds up.
uint32_t flight_cycles(uint32_t noc, Node from, Node to);
Route route_between(uint32_t noc, Node from, Node to);
// The routers that a multicast passes.
Routers tree_of(uint32_t noc, Node from, const Rectangle& to, bool y_major);
// How long a packet with this much data keeps a link busy.
double packet_cycles(uint32_t bytes);

class Mesh {
 public:
  // Charges a packet that starts at `cycle` to every link on its way. Returns when its last flit can leave
  // the sender, which is when the busiest of those links has had time for it.
  double carry(const Route& route, uint32_t bytes, double cycle);
  double carry(uint32_t noc, Node from, const Rectangle& to, bool y_major, uint32_t bytes, double cycle);

 private:
  std::array<Resource, link_count> links_;
};

}  // namespace fttt::fake
