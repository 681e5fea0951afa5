// A worker's queue of postings, and fetching the launches and executables that they refer to.
#pragma once

#include "firmware/rt/worker.hpp"

namespace fttt::rt {

// It belongs to the mover, and lasts until the core is stopped.
class Inbox {
 public:
  explicit Inbox(Noc& noc) : noc_{noc} {}

  uint32_t taken() const { return taken_; }
  const abi::Posting& next() const { return mailbox().queue[taken_ % abi::queue_depth]; }

  // Whether next() has come, as of the last fence.
  bool has_next() const {
    const auto* words = reinterpret_cast<const uint32_t*>(&next());
#pragma GCC unroll 8
    for (uint32_t word = 0; word < posting_words; word++) {
      if (peek(words[word]) == 0) return false;
    }
    compiler_barrier();
    return true;
  }

  // For the mover to call while it has time to spare. If the next launch has come and needs another
  // executable, this starts reading that into a staging area, so that DRAM's latency does not come between
  // the two launches.
  void look_ahead() {
    if (!has_looked_ && has_next()) stage();
  }

  // Whether fetching next() leaves the buffers alone, from which the last results may still be on their way.
  bool next_spares_buffers() const { return bytes_of(next()) <= abi::l1::buffers - abi::l1::launch; }

  // Starts reading next()'s launch and executable over the present ones, which no hart may still be using.
  void start_fetch();

  // Frees next()'s place in the queue.
  void take() {
    auto* words = reinterpret_cast<uint32_t*>(&mailbox().queue[taken_++ % abi::queue_depth]);
#pragma GCC unroll 8
    for (uint32_t word = 0; word < posting_words; word++) poke(words[word], 0U);
  }

 private:
  static constexpr uint32_t posting_words = sizeof(abi::Posting) / sizeof(uint32_t);

  static uint32_t bytes_of(const abi::Posting& posting) {
    return (posting.launch.size + posting.executable.source.size) * abi::Posting::size_unit;
  }

  void stage();

  Noc& noc_;
  uint32_t gateway_ = control().gateway_xy;
  uint32_t taken_ = 0;
  uint32_t held_id_ = 0, held_bytes_ = 0;  // Of the executable in L1. No id is zero.
  bool has_looked_ = false, is_staged_ = false;
};

}  // namespace fttt::rt
