#include "runtime/fake/mesh.hpp"

#include "runtime/base/arithmetic.hpp"
#include "runtime/fake/timing.hpp"

namespace fttt::fake {
namespace {

enum Axis : uint32_t { x_axis, y_axis };

// A place on a route, and how far along it that is.
struct Cursor {
  Node node;
  uint32_t hops = 0;
};

uint8_t& coordinate(Node& node, Axis axis) { return axis == x_axis ? node.x : node.y; }

void step(uint32_t noc, Cursor& cursor, Axis axis) {
  const uint32_t size = axis == x_axis ? hw::grid::mesh_width : hw::grid::mesh_height;
  uint8_t& value = coordinate(cursor.node, axis);
  if (noc == 0) {
    value = value + 1U == size ? 0 : value + 1;
  } else {
    value = value == 0 ? size - 1 : value - 1;
  }
  ++cursor.hops;
}

// Moves along one axis until it is level with `goal`, calling `on_link` before each hop.
template <class OnLink>
void travel(uint32_t noc, Cursor& cursor, Axis axis, Node goal, const OnLink& on_link) {
  while (coordinate(cursor.node, axis) != coordinate(goal, axis)) {
    on_link(cursor, axis);
    step(noc, cursor, axis);
  }
}

// A multicast goes along its major axis to the start corner's line, along that line through the rectangle,
// and from each router on that stretch along the major axis again (WormholeB0/NoC/RoutingPaths.md).
template <class OnLink, class OnCovered>
void walk_tree(uint32_t noc, Node from, Rectangle to, bool y_major, const OnLink& on_link,
               const OnCovered& on_covered) {
  const Axis major = y_major ? y_axis : x_axis;
  const Axis minor = y_major ? x_axis : y_axis;
  const auto branch = [&](Cursor cursor) {
    travel(noc, cursor, major, to.end, [&](const Cursor& at, Axis axis) {
      on_covered(at);
      on_link(at, axis);
    });
    on_covered(cursor);
  };
  Cursor trunk{from};
  travel(noc, trunk, major, to.start, on_link);
  travel(noc, trunk, minor, to.start, on_link);
  travel(noc, trunk, minor, to.end, [&](const Cursor& at, Axis axis) {
    branch(at);
    on_link(at, axis);
  });
  branch(trunk);
}

// A link is charged as if the packet had met no queue before it. That keeps every link working while it has
// work, which interleaved virtual channels do too, and needs no event for each hop.
class Charge {
 public:
  Charge(double cycle, uint32_t bytes) : cycle_{cycle}, duration_{packet_cycles(bytes)} {}

  void add(Resource& link, uint32_t hops) {
    const double ahead = hops * timing::hop;
    sent_ = std::max(sent_, link.occupy(cycle_ + ahead, duration_) - ahead);
  }
  double sent() const { return sent_; }

 private:
  double cycle_, duration_, sent_ = 0;
};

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

double Mesh::carry(uint32_t noc, Node from, Node to, uint32_t bytes, double cycle) {
  // A flit or two slip between the flits of longer packets.
  if (bytes <= timing::flit_bytes) return cycle + packet_cycles(bytes);
  auto& routers = routers_[noc];
  Charge charge{cycle, bytes};
  const auto on_link = [&](const Cursor& at, Axis axis) {
    charge.add(routers[at.node.index()].onward[axis], at.hops);
  };
  Cursor cursor{from};
  charge.add(routers[from.index()].from_niu, 0);
  travel(noc, cursor, noc == 0 ? x_axis : y_axis, to, on_link);
  travel(noc, cursor, noc == 0 ? y_axis : x_axis, to, on_link);
  charge.add(routers[to.index()].to_niu, cursor.hops);
  return charge.sent();
}

double Mesh::carry(uint32_t noc, Node from, const Rectangle& to, bool y_major, uint32_t bytes, double cycle) {
  if (bytes <= timing::flit_bytes) return cycle + packet_cycles(bytes);
  auto& routers = routers_[noc];
  Charge charge{cycle, bytes};
  charge.add(routers[from.index()].from_niu, 0);
  walk_tree(
      noc, from, to, y_major,
      [&](const Cursor& at, Axis axis) { charge.add(routers[at.node.index()].onward[axis], at.hops); },
      [&](const Cursor& at) { charge.add(routers[at.node.index()].to_niu, at.hops); });
  return charge.sent();
}

Routers tree_of(uint32_t noc, Node from, const Rectangle& to, bool y_major) {
  Routers tree;
  const auto on_router = [&](const Cursor& at) { tree.set(at.node.index()); };
  walk_tree(
      noc, from, to, y_major, [&](const Cursor& at, Axis) { on_router(at); }, on_router);
  return tree;
}

}  // namespace fttt::fake
