// NoC requests. One hart owns each NIU, so its reply counters say when that hart's requests are done.
#pragma once

#include "firmware/hw/niu.hpp"
#include "firmware/rt/hart.hpp"

namespace fttt::rt {

class Noc {
 public:
  // Nothing may be in flight on this NIU.
  Noc(Hart& hart, uint32_t index);

  uint32_t index() const { return index_; }
  uint32_t own_xy() const { return own_xy_; }

  // Any length, zero included. They return once the requests have left.
  void read(uint32_t from_xy, uint64_t from, uint32_t to, uint32_t bytes);
  void write(uint32_t from, uint32_t to_xy, uint64_t to, uint32_t bytes);
  // Both words must lie at the same place in their 16-byte lines.
  void write_word(const void* from, uint32_t to_xy, uint32_t to);
  // Adds one to a Line, and puts its old value in `reply`.
  void increment(uint32_t xy, uint32_t line, abi::Line& reply);
  // To the same address on each destination. It returns once acknowledged, since a multicast that meets
  // another can hang the NoC.
  void multicast(uint32_t address, uint32_t bytes, uint32_t corners, uint32_t destinations);

  // Until the data is in L1. These waits ignore the stop word: replies would land in the next launch.
  void await_reads();
  // Until writes have landed, their sources are free, and atomics have replied.
  void await_writes();

  // The same, but at once if only words have been written since the last wait.
  void await_bulk_writes() {
    if (bulk_in_flight_) await_writes();
  }

  // Reads from now on carry this id, below read_ids, and can be awaited apart from the others.
  static constexpr uint32_t read_ids = 2;
  void tag_reads(uint32_t id);
  void await_tagged_reads(uint32_t id);

 private:
  // Each kind of request has an initiator of its own, so most of its registers are set only once.
  enum Initiator : uint32_t { reader, writer, adder, multicaster };

  uint32_t initiator(Initiator which) const { return base_ + which * hw::niu::initiator_stride; }
  void await_counter(uint32_t counter, uint32_t wanted);

  Hart& hart_;
  uint32_t index_, base_, own_xy_;
  uint32_t reads_, acks_, atomics_;  // What the counters will read when everything has been answered.
  uint32_t idle_count_[read_ids];
  bool bulk_in_flight_ = false;
};

}  // namespace fttt::rt
