// NoC requests. One hart owns each NIU, so its reply counters say when that hart's requests are done. But a
// worker's mover also reads through NoC 0's, as a guest, so there both harts tell their reads apart by
// transaction ids.
#pragma once

#include "firmware/abi/command.hpp"
#include "firmware/hw/niu.hpp"
#include "firmware/rt/hart.hpp"

namespace fttt::rt {

class Noc {
 public:
  // Nothing may be in flight on this NIU.
  Noc(Hart& hart, uint32_t index);
  // A guest has the one initiator of NoC 0 that its owner never uses. It may only read, with under 256
  // requests in flight, and only await_reads() waits for them.
  struct Guest {};
  Noc(Hart& hart, Guest);

  uint32_t index() const { return index_; }
  uint32_t own_xy() const { return own_xy_; }

  // Any length, zero included. They do not wait for replies.
  void read(uint32_t from_xy, uint64_t from, uint32_t to, uint32_t bytes);
  void write(uint32_t from, uint32_t to_xy, uint64_t to, uint32_t bytes);
  // Writes each range that next() gives to the same offset above `base`, until an empty one. A range is at
  // most one packet. This loop is twice as quick as write(), which tells when a launch's last results come at
  // once.
  template <class Next>
  void mirror(uint32_t to_xy, uint64_t base, Next next) {
    const uint32_t registers = claim(writer);
    reg(registers + hw::niu::return_xy) = to_xy;
    uint32_t sent = 0;
    for (abi::Range range = next(); range.bytes != 0; sent++) {
      const uint64_t to = base + range.address;
      reg(registers + hw::niu::target_low) = range.address;
      reg(registers + hw::niu::return_low) = static_cast<uint32_t>(to);
      reg(registers + hw::niu::return_high) = static_cast<uint32_t>(to >> 32);
      reg(registers + hw::niu::length) = range.bytes;
      reg(registers + hw::niu::send) = 1;
      range = next();
      await_departure(registers + hw::niu::send);
    }
    acks_ += sent;
  }
  // Small pieces of one size, each quicker than a read() or a write(). begin_pieces() comes first, and no
  // other request between them.
  void begin_pieces(bool writes, uint32_t xy, uint32_t bytes) {
    const uint32_t registers = claim(writes ? writer : reader);
    reg(registers + (writes ? hw::niu::return_xy : hw::niu::target_xy)) = xy;
    reg(registers + (writes ? hw::niu::return_high : hw::niu::target_high)) = 0;
    reg(registers + hw::niu::length) = bytes;
    last_send_ = registers + hw::niu::send;
    bulk_in_flight_ = bulk_in_flight_ || writes;
  }
  // `count` of them. next(from, to) gives each one's addresses.
  template <class Next>
  void send_pieces(bool writes, uint32_t count, Next next) {
    const uint32_t registers = last_send_ - hw::niu::send;
    (writes ? acks_ : reads_) += count;
    for (; count != 0; count--) {
      uint32_t from = 0, to = 0;
      next(from, to);
      await_departure(registers + hw::niu::send);
      reg(registers + hw::niu::target_low) = from;
      reg(registers + hw::niu::return_low) = to;
      reg(registers + hw::niu::send) = 1;
    }
  }
  // A few words, to the same place in a 16-byte line as they have here.
  void write_flag(const void* from, uint32_t to_xy, uint32_t to, uint32_t bytes = sizeof(uint32_t));
  // One word, to each of some members in quick succession.
  void flag_members(const void* from, const abi::Posting* postings, uint32_t count, uint32_t to);
  // Adds one to a Line, and puts its old value in `reply`.
  void increment(uint32_t xy, uint32_t line, abi::Line& reply);
  // The same on each of some cores but this one.
  void increment_each(const uint16_t* xy, const uint16_t* limit, uint32_t line, abi::Line& reply);
  // To the same address on each destination. It returns once acknowledged, since a multicast that meets
  // another can hang the NoC.
  void multicast(uint32_t address, uint32_t bytes, uint32_t corners, uint32_t destinations);

  // Until the data is in L1. These waits ignore the stop word: replies would land in the next launch.
  void await_reads();
  // Until writes have landed, their sources are free, and atomics have replied.
  void await_writes();

  // The same, but at once if only flags have been written since the last wait.
  void await_bulk_writes() {
    if (bulk_in_flight_) await_writes();
  }

  bool have_writes_landed() const;

  // While this is on, reads and atomics take a virtual channel of their own, so that they do not queue behind
  // writes that DRAM is holding up. They may then overtake this hart's earlier writes.
  void bypass_writes(bool on);

  // Reads from now on carry this id, below read_ids, and can be awaited apart from the others.
  // The first half are for loads, and the second for a chain.
  static constexpr uint32_t read_ids = 2 * abi::max_loads_in_flight;
  void tag_reads(uint32_t id);
  void await_tagged_reads(uint32_t id);
  bool have_landed(uint32_t id) const;

 private:
  // Each kind of request has an initiator of its own, so most of its registers are set only once.
  enum Initiator : uint32_t { reader, writer, adder, multicaster };

  uint32_t initiator(Initiator which) const { return initiators_ + which * hw::niu::initiator_stride; }
  // Until a request has left its initiator, that may not be written, and no counter is up to date.
  static void await_departure(uint32_t send) { FT_GUARD(while ((reg(send) & 1) != 0){}); }
  // Asking about the last request only now lets it leave while the hart does other things.
  uint32_t claim(Initiator which) const {
    await_departure(last_send_);
    return initiator(which);
  }
  Noc(Hart& hart, uint32_t index, Initiator first);
  void prepare(Initiator which, uint32_t control, uint32_t id = 0);
  void send(uint32_t registers);
  void await_counter(uint32_t counter, uint32_t wanted);

  Hart& hart_;
  uint32_t index_, base_, initiators_, own_xy_;
  uint32_t last_send_;
  uint32_t reads_, acks_, atomics_;  // What the counters will read when everything has been answered.
  uint32_t idle_count_[read_ids];
  bool bulk_in_flight_ = false;
};

}  // namespace fttt::rt
