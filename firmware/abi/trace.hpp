// What a traced launch leaves in L1: for each hart a row of 64-bit words, the count of events first and
// then, from word 2, a cycle count and a tag for each.
#pragma once

#include <stdint.h>

#include "firmware/abi/l1.hpp"

namespace fttt::abi {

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
