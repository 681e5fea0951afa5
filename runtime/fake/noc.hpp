// Both NoCs. They carry each core's requests to their targets and bring the replies back, with modelled
// delays. Linked requests, and atomics other than add, are not modelled.
#pragma once

#include <array>
#include <vector>

#include "runtime/fake/bank.hpp"
#include "runtime/fake/endpoints.hpp"
#include "runtime/fake/packet.hpp"
#include "runtime/fake/pool.hpp"

namespace fttt::fake {

class Noc {
 public:
  Noc(Context& context, const Floorplan& floorplan, Dram dram, std::vector<Pages> l1, bool powered)
      : context_{context}, floorplan_{floorplan}, endpoints_{context,         floorplan,     *this,
                                                             std::move(dram), std::move(l1), powered} {}

  const Floorplan& floorplan() const { return floorplan_; }
  Endpoints& endpoints() { return endpoints_; }

  // noc_rules.cpp: makes the packet, after looking for hazards between it and those in flight.
  Packet& admit(const Request& request);
  void send(Packet& packet);

 private:
  // noc_rules.cpp
  void find_receivers(Packet& packet);
  void check_trees_apart(const Packet& packet);
  void check_source_arrived(const Packet& packet);
  void check_source_unchanged(const Packet& packet);
  bool is_cut_off(const Packet& packet);
  uint64_t earliest_turn(const Packet& packet) const;

  // noc.cpp
  void enqueue(Outlet& outlet, Packet& packet);
  void pump(Outlet& outlet);
  void start_request(Packet& packet);
  void start_read_reply(Packet& packet);
  void claim_route(Packet& packet);
  void leave(Packet& packet);
  // Each of these returns when the packet's last flit has left.
  double leave_as_question(Packet& packet, double cycle);
  double leave_as_write(Packet& packet, double cycle);
  double leave_as_multicast(Packet& packet, double cycle);
  double leave_as_read_reply(Packet& packet, double cycle);
  void add_atomically(Packet& packet);

  // noc_delivery.cpp
  void deliver(Packet& packet, const Place& receiver, uint64_t first_flit, uint64_t last_flit);
  void land(Packet& packet, const Place& receiver, uint32_t streams);
  void complete_delivery(Packet& packet, const Place& receiver, uint32_t streams);
  void finish_part(Packet& packet);

  Context& context_;
  const Floorplan& floorplan_;
  Endpoints endpoints_;
  Mesh mesh_;
  Arbiter arbiter_;
  Pool<Packet> packets_;
  std::vector<const Packet*> multicasts_;
  std::array<std::array<Outlet, Node::count>, noc_count> reply_outlets_;
  std::array<BankClock, hw::grid::banks> banks_;
  Resource to_host_, from_host_;
};

}  // namespace fttt::fake
