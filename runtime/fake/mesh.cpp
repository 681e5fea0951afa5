#include "runtime/fake/mesh.hpp"

#include <span>

#include "runtime/base/arithmetic.hpp"
#include "runtime/fake/timing.hpp"

namespace fttt::fake {
namespace {

enum Axis : uint32_t { x_axis, y_axis };

uint8_t& coordinate(Node& node, Axis axis) { return axis == x_axis ? node.x : node.y; }

Port port_along(Axis axis) { return axis == x_axis ? Port::x : Port::y; }

uint16_t link_index(uint32_t noc, Node router, Port port) {
  return (noc * Node::count + router.index()) * port_count + static_cast<uint32_t>(port);
}

void step(uint32_t noc, Node& node, Axis axis) {
  const uint32_t size = axis == x_axis ? hw::grid::mesh_width : hw::grid::mesh_height;
  uint8_t& value = coordinate(node, axis);
  if (noc == 0) {
    value = value + 1U == size ? 0 : value + 1;
  } else {
    value = value == 0 ? size - 1 : value - 1;
  }
}

// Moves along one axis until it is level with `goal`, calling `on_link` before each hop.
template <class OnLink>
void travel(uint32_t noc, Node& node, Axis axis, Node goal, const OnLink& on_link) {
  while (coordinate(node, axis) != coordinate(goal, axis)) {
    on_link(node, axis);
    step(noc, node, axis);
  }
}

// A multicast goes along its major axis to the start corner's line, along that line through the rectangle,
// and from each router on that stretch along the major axis again (WormholeB0/NoC/RoutingPaths.md).
template <class OnLink, class OnCovered>
void walk_tree(uint32_t noc, Node from, Rectangle to, bool y_major, const OnLink& on_link,
               const OnCovered& on_covered) {
  const Axis major = y_major ? y_axis : x_axis;
  const Axis minor = y_major ? x_axis : y_axis;
  const auto branch = [&](Node cursor) {
    travel(noc, cursor, major, to.end, [&](Node at, Axis axis) {
      on_covered(at);
      on_link(at, axis);
    });
    on_covered(cursor);
  };
  Node trunk = from;
  travel(noc, trunk, major, to.start, on_link);
  travel(noc, trunk, minor, to.start, on_link);
  travel(noc, trunk, minor, to.end, [&](Node at, Axis axis) {
    branch(at);
    on_link(at, axis);
  });
  branch(trunk);
}

}  // namespace

uint32_t hops_between(uint32_t noc, Node from, Node to) {
  if (noc != 0) std::swap(from, to);
  return (to.x + hw::grid::mesh_width - from.x) % hw::grid::mesh_width +
         (to.y + hw::grid::mesh_height - from.y) % hw::grid::mesh_height;
}

uint32_t flight_cycles(uint32_t noc, Node from, Node to) {
  return timing::enter_and_leave + timing::hop * hops_between(noc, from, to);
}

double packet_cycles(uint32_t bytes) {
  return (1 + ceil_div(bytes, timing::flit_bytes)) * timing::flit_cycles;
}

Route route_between(uint32_t noc, Node from, Node to) {
  Route route;
  route.links[route.length++] = {link_index(noc, from, Port::from_niu)};
  Node node = from;
  for (const Axis axis : {noc == 0 ? x_axis : y_axis, noc == 0 ? y_axis : x_axis}) {
    const uint8_t start = coordinate(from, axis);
    travel(noc, node, axis, to, [&](Node at, Axis) {
      const bool wrapped = noc == 0 ? coordinate(at, axis) < start : coordinate(at, axis) > start;
      route.links[route.length++] = {link_index(noc, at, port_along(axis)), wrapped};
    });
  }
  route.links[route.length++] = {link_index(noc, to, Port::to_niu)};
  return route;
}

// All links are charged at the moment of sending, as if the packet were on them at once. That keeps every
// link working while it has work, which interleaved virtual channels do too, and needs no event for each hop.
double Mesh::carry(const Route& route, uint32_t bytes, double cycle) {
  const double duration = packet_cycles(bytes);
  double sent = cycle + duration;
  // A flit or two slip between the flits of other channels.
  if (bytes <= timing::flit_bytes) return sent;
  for (const Link link : std::span{route.links}.first(route.length))
    sent = std::max(sent, links_[link.index].occupy(cycle, duration));
  return sent;
}

double Mesh::carry(uint32_t noc, Node from, const Rectangle& to, bool y_major, uint32_t bytes, double cycle) {
  const double duration = packet_cycles(bytes);
  double sent = cycle + duration;
  if (bytes <= timing::flit_bytes) return sent;
  const auto charge = [&](Node router, Port port) {
    sent = std::max(sent, links_[link_index(noc, router, port)].occupy(cycle, duration));
  };
  charge(from, Port::from_niu);
  walk_tree(
      noc, from, to, y_major, [&](Node at, Axis axis) { charge(at, port_along(axis)); },
      [&](Node at) { charge(at, Port::to_niu); });
  return sent;
}

Routers tree_of(uint32_t noc, Node from, const Rectangle& to, bool y_major) {
  Routers tree;
  const auto on_router = [&](Node at) { tree.set(at.index()); };
  walk_tree(
      noc, from, to, y_major, [&](Node at, Axis) { on_router(at); }, on_router);
  return tree;
}

}  // namespace fttt::fake
