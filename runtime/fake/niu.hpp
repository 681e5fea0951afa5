// A Tensix tile's interface to one NoC: its registers, and the rules that a request must keep.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "firmware/hw/niu.hpp"
#include "runtime/fake/context.hpp"
#include "runtime/fake/packet.hpp"

namespace fttt::fake {

class Hart;
class Noc;
class Tile;

class Niu {
 public:
  Niu(Context& context, Noc& noc, Tile& tile, uint32_t index);

  const uint32_t& read(uint32_t offset, const Culprit& culprit);
  void write(uint32_t offset, uint32_t value, Hart& writer);
  bool is_idle_field(uint32_t offset) const {
    const uint32_t number = offset / hw::niu::initiator_stride;
    return number < initiators_.size() && offset % hw::niu::initiator_stride < sizeof(Initiator::fields) &&
           initiators_[number].unconfirmed == nullptr;
  }
  static std::string describe_register(uint32_t offset);

  Tile& tile() { return tile_; }
  uint32_t index() const { return index_; }
  Outlet& outlet(uint32_t channel) { return outlets_[channel]; }
  const std::vector<Packet*>& in_flight() const { return in_flight_; }  // Oldest first.

  // What the NoC tells it about its requests, in this order.
  void note_departure(const Packet& packet);
  void count_reply(const Packet& packet);
  void retire(const Packet& packet);

 private:
  struct Initiator {
    std::array<uint32_t, hw::niu::multicast_exclusion / sizeof(uint32_t) + 1> fields{};
    uint32_t busy = 0;
    // The initiator's last request. It is cleared once software can know that the initiator is free, from
    // reading its register or from the reply.
    const Packet* unconfirmed = nullptr;

    uint32_t field(uint32_t offset) const { return fields[offset / sizeof(uint32_t)]; }
  };

  void send(uint32_t initiator, Hart& sender);
  Request read_request(uint32_t initiator, const Culprit& culprit);
  void read_flags(const Initiator& initiator, Request& request) const;
  Rectangle read_rectangle(uint32_t corners, const Culprit& culprit) const;
  void check_ends(const Request& request) const;

  Context& context_;
  Noc& noc_;
  Tile& tile_;
  uint32_t index_;
  uint32_t physical_id_, translated_id_, config_ = hw::niu::config_translation_on;
  uint32_t atomic_replies_, write_acks_, read_replies_;
  std::array<uint32_t, hw::niu::transaction_count> outstanding_{};  // Eight bits each.
  std::array<Initiator, hw::niu::initiator_count> initiators_;
  std::array<Outlet, Request::static_channels + 1> outlets_;
  std::vector<Packet*> in_flight_;
  size_t held_back_ = 0;  // How many of the newest requests still wait for room in the NoC.
};

}  // namespace fttt::fake
