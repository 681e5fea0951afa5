// NoC traffic that a guest program makes and times on the fake chip.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "runtime/noc/card.hpp"

namespace fttt::bench {

// The guest's loop takes this long for each request, and can be padded by up to 64 more.
inline constexpr uint32_t shortest_issue_cycles = 22;

// What one core does: `rounds` times, it sends `transfers_per_round` transfers and waits for replies.
struct Traffic {
  enum class Kind { read, write, multicast };

  Kind kind = Kind::read;
  NocCoord core;
  uint32_t noc = 0;
  std::vector<NocCoord> remotes;  // Taken in turn. For a multicast, its low and its high corner.
  uint32_t receivers = 1;         // Of a multicast, the sender included if it lies inside.
  uint32_t transfer_bytes = 0;    // It is cut into packets.
  uint32_t remote_address = 0x2'0000;
  uint32_t stride_bytes = 0;  // From one packet's remote address to the next one's.
  uint32_t transfers_per_round = 1;
  uint32_t rounds = 1;
  uint32_t packets_left_open = 0;  // How many may be unanswered when the next round starts.
  uint32_t issue_cycles = shortest_issue_cycles;
  bool timed = true;  // If not, it only competes with the others, and may be left unfinished.
};

// Starts them together, and returns the cycles that each timed one took from its first request to its last
// reply.
Result<std::vector<uint32_t>> time_traffic(Card& card, std::span<const Traffic> traffic);

}  // namespace fttt::bench
