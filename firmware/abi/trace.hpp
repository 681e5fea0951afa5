// What a traced launch leaves in L1: for each hart a row of 64-bit words, the count of events first and
// then, from word 2, a cycle count and a tag for each.
#pragma once

#include <stdint.h>

#include "firmware/abi/l1.hpp"

namespace fttt::abi {

// Command::traced. A long graph would fill the rows at once, so its members record only marks.
enum Tracing : uint8_t { untraced, by_events, by_nodes };

// A count, and then that many words, as far as there is room. Times are the low half of the cycle counter.
struct MarkList {
  uint32_t address, capacity;
};
// The mover's: the time and the step's number for each call and barrier, and the time at the end.
inline constexpr MarkList node_marks{l1::trace, 2 * trace_row_bytes / 4 - 1};
// The stream's: the times at which it starts to have reads under way and stops, in turn.
inline constexpr MarkList stream_marks{l1::trace + 2 * trace_row_bytes, 3 * trace_row_bytes / 4 - 1};

// The gateway's times, in the last launch that was traced by nodes.
struct GatewayMarks {
  static constexpr uint32_t address = l1::mailbox + sizeof(GatewayMailbox);
  uint32_t doorbell, fetched, posted, pulled, released, first_result, finished, pushed;
};

enum class Event : uint32_t {
  launch = 1,  // An instant, whose payload is the member's index.
  read_weights,
  read_operand,
  multicast,
  write_result,
  move,
  load_dst,
  unpack,
  multiply,
  pack,
  send,
  vector,
  first_wait = 32,  // Plus a Wait.
};

constexpr Event wait_event(Wait wait) {
  return static_cast<Event>(static_cast<uint32_t>(Event::first_wait) + static_cast<uint32_t>(wait));
}

enum class EventKind : uint32_t { begin, end, instant };

// The low half of a tag; the high half is the payload.
constexpr uint32_t trace_tag(Event event, EventKind kind, uint32_t lane) {
  return static_cast<uint32_t>(event) | static_cast<uint32_t>(kind) << 24 | lane << 28;
}

}  // namespace fttt::abi
