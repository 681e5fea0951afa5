// How members pass values to each other: by multicast, along a chain, or from each to all.
//
// A core counts the signals that each other core has sent it, and how many of those it has taken. To pass a
// value from A to B, B waits for room in its ring and signals A. A takes that signal, writes the value into
// B's slot, waits for the acknowledgement, and signals B. B takes that signal and commits the value.
//
// Signals carry no names. That is enough because all members run their channel steps in one order, which
// the compiler checks, and their launches in one order too. A buffer that a channel fills lies at the same
// address on every member, and its ring advances in step. The counts run on from launch to launch.
#pragma once

#include "firmware/rt/worker.hpp"

namespace fttt::rt {

// Some cores. The list may hold this core, which is passed over.
struct Peers {
  const uint16_t *first, *limit;
  const uint16_t* begin() const { return first; }
  const uint16_t* end() const { return limit; }
  bool empty() const { return first == limit; }
};

// This member's ends of a step's channel.
class Channel {
 public:
  explicit Channel(const abi::Step& step, uint32_t round = 0)
      : ends_{record<abi::ChannelEnds>(member().channels, step.channel + round)} {}

  Peers sources() const { return peers(ends_.sources, ends_.source_count); }
  Peers destinations() const { return peers(ends_.destinations, ends_.destination_count); }
  uint32_t rectangle_count() const { return ends_.rectangle_count; }
  const abi::Rectangle& rectangle(uint32_t index) const {
    return record<abi::Rectangle>(ends_.rectangles, index);
  }

 private:
  static Peers peers(uint32_t offset, uint32_t count) {
    const uint16_t* first = &record<uint16_t>(offset);
    return {first, first + count};
  }

  const abi::ChannelEnds& ends_;
};

// It belongs to the mover, and lasts until the core is stopped. False from a call means a stop.
class Channels {
 public:
  Channels(Hart& hart, Noc& noc);

  void signal(Peers peers);
  // Takes one signal from each.
  bool await(Peers peers, abi::Wait reason);

  // Waits until every destination has room, writes the bytes to `to` on each, and signals them. A multicast
  // needs `to` to equal `from`.
  bool send(const Channel& channel, uint32_t from, uint32_t to, uint32_t bytes, abi::Wait reason);

 private:
  Hart& hart_;
  Noc& noc_;
  uint32_t own_counter_;  // Its address on every other core.
  // No core gets more than two signals ahead of another, so the low byte of a count is enough.
  uint8_t taken_[abi::core_numbers] = {};
};

}  // namespace fttt::rt
