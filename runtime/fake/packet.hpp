// A NoC request from the store that sends it to its last reply.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "runtime/fake/arbiter.hpp"
#include "runtime/fake/hazard.hpp"
#include "runtime/fake/mesh.hpp"

namespace fttt::fake {

class Niu;
struct Outlet;

struct Location {
  const Place* place = nullptr;
  uint64_t address = 0;
};

struct Request {
  enum class Kind : uint8_t { read, write, multicast, atomic };
  static constexpr uint32_t static_channels = 6;
  static constexpr uint32_t any_channel = static_channels;

  Kind kind = Kind::read;
  Niu* niu = nullptr;
  Culprit culprit;
  uint64_t sent_at = 0;
  // Data moves from source to destination. An atomic adds to its source, and the old value moves.
  Location source, destination;
  uint32_t bytes = 0;
  uint32_t operand = 0;
  uint32_t initiator = 0;
  uint32_t transaction = 0;
  uint32_t channel = any_channel;
  bool reply_wanted = false;
  bool y_major = false, include_sender = false;
  Rectangle rectangle;

  bool carries_data() const { return kind == Kind::write || kind == Kind::multicast; }
  const Location& remote() const { return carries_data() ? destination : source; }
};

// A read claims two routes in turn: one for its request, and one for its reply.
struct Packet : Request, Claim {
  Outlet* outlet = nullptr;
  Packet* next_in_outlet = nullptr;
  double ready_at = 0;           // When it could leave, if its route were free.
  double supplied_at = 0;        // Of a read's reply: when its source has delivered the last byte.
  uint32_t unfinished = 0;       // Deliveries and replies still to come.
  uint64_t acts_by = 0;          // Once it has left: when its far end will have done all that it asks.
  uint32_t unlanded = 0;         // Receivers that do not have all of its data yet.
  bool read_on_landing = false;  // It has no payload: the data is copied once, from DRAM straight to L1.
  std::vector<std::byte> payload;
  std::vector<const Place*> receivers;
  Routers tree;
};

// Where packets queue to enter the mesh.
struct Outlet {
  Packet* first = nullptr;
  Packet* last = nullptr;
  double free_at = 0;
  bool busy = false;  // It will look at its queue again, when it is free or when a packet has got its route.
};

}  // namespace fttt::fake
