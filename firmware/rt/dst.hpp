// How the three compute harts hand on the two halves of Dst, the register file in which sums are made.
//
// The unpack hart opens a sum once a half is free, and counts in `issued` each step that it commits to. The
// math hart does exactly those steps, and counts finished sums in `summed`. The pack hart writes each to L1
// and counts it in `packed`, which frees the half. The counts are words of L1, so no semaphore or latched
// wait of the coprocessor can outlive a launch.
//
// Work for the vector unit counts as a sum too. It starts with rows that the unpack hart loads. To load more
// of them into an open half, that hart waits for `paused`.
//
// A grid keeps a sum open in each half. They are closed in the order in which they were opened.
//
// In a grid, the pack hart may run the vector unit over a closed sum. A clear would spoil those stores, even
// in the other half. So it first waits until the next sum has been `cleared`; the one after that needs this
// half.
//
// On a stop the unpack hart decides where the work ends. The math hart still does all that was issued, so no
// instruction is left waiting for one that never comes. False from a call means a stop.
#pragma once

#include "firmware/rt/worker.hpp"

namespace fttt::rt {

// Waits for a driver's queued work, saying so to the host and the trace.
template <class Driver>
void finish(Hart& hart, Driver& driver) {
  hart.begin_wait(abi::Wait::coprocessor);
  driver.finish();
  hart.end_wait(abi::Wait::coprocessor);
}

// The math hart's wait for `word` to leave `value`: it gives up only once the unpack hart has stopped. That
// is read first, so that a last change made just before the stop is still seen.
inline bool await_unless_unpacker_stopped(Hart& hart, abi::Wait reason, const uint32_t& word,
                                          uint32_t value) {
  bool stopped = false;
  const auto changed = [&] {
    const uint32_t request = peek(control().stop.value);
    stopped = request != 0 && peek(control().stopped[static_cast<uint32_t>(hw::Hart::trisc0)]) == request;
    return peek(word) != value;
  };
  return hart.await(reason, changed, [&] { return stopped; });
}

class DstForUnpack {
 public:
  explicit DstForUnpack(Hart& hart) : hart_{hart} {}

  uint32_t next_half() const { return sums_ % 2; }
  bool await_free_half() {
    return hart_.await_count(abi::Wait::free_dst, mailbox().progress.packed, sums_ - 1);
  }

  bool await_all_packed() { return hart_.await_count(abi::Wait::free_dst, mailbox().progress.packed, sums_); }

  // Loading one half while the matrix unit clears or sums in the other spoils rows, so its sums must finish
  // first.
  bool await_right_to_load() {
    FT_GUARD(if (!hart_.await_count(abi::Wait::sums, mailbox().progress.summed, matrix_sums_)) return false);
    return true;
  }

  bool await_pause() { return hart_.await_count(abi::Wait::sums, mailbox().progress.paused, ++pauses_); }

  void issue() { poke(mailbox().progress.issued, ++issued_); }

  // Issues the step that starts a sum in next_half().
  void open_sum() {
    matrix_sums_ = ++sums_;
    issue();
  }

  // Takes next_half() for the vector unit.
  void open_rows() { sums_++; }
  uint32_t open_half() const { return (sums_ - 1) % 2; }

 private:
  Hart& hart_;
  uint32_t issued_ = 0, sums_ = 0, pauses_ = 0;
  uint32_t matrix_sums_ = 0;  // Up to the last that used the matrix unit.
};

class DstForMath {
 public:
  explicit DstForMath(Hart& hart) : hart_{hart} {}

  uint32_t half() const { return sums_ % 2; }

  // Waits until the unpack hart has issued this step.
  bool follow() {
    return await_unless_unpacker_stopped(hart_, abi::Wait::unpacker, mailbox().progress.issued, taken_++);
  }

  template <class Driver>
  void pause(Driver& driver) {
    FT_GUARD(finish(hart_, driver));
    poke(mailbox().progress.paused, ++pauses_);
  }

  // Of the sum that has `open_before` others open before it.
  template <class Driver>
  void announce_clear(Driver& driver, uint32_t open_before) {
    FT_GUARD(finish(hart_, driver));
    poke(mailbox().progress.cleared, sums_ + open_before + 1);
  }

  // Tells the pack hart that no clear is coming, and waits until it has finished with the vector unit.
  bool leave_grid() {
    poke(mailbox().progress.cleared, sums_ + 1);
    const uint32_t& packed = mailbox().progress.packed;
    for (uint32_t seen = peek(packed); seen != sums_; seen = peek(packed)) {
      FT_GUARD(if (!await_unless_unpacker_stopped(hart_, abi::Wait::free_dst, packed, seen)) return false);
    }
    return true;
  }

  template <class Driver>
  void close_sum(Driver& driver) {
    FT_GUARD(finish(hart_, driver));
    poke(mailbox().progress.summed, ++sums_);
  }

 private:
  Hart& hart_;
  uint32_t taken_ = 0, sums_ = 0, pauses_ = 0;
};

class DstForPack {
 public:
  explicit DstForPack(Hart& hart) : hart_{hart} {}

  uint32_t half() const { return packed_ % 2; }
  bool await_sum() { return hart_.await_count(abi::Wait::sums, mailbox().progress.summed, packed_ + 1); }
  bool await_next_clear() {
    return hart_.await_count(abi::Wait::sums, mailbox().progress.cleared, packed_ + 2);
  }
  void free_half() { poke(mailbox().progress.packed, ++packed_); }

 private:
  Hart& hart_;
  uint32_t packed_ = 0;
};

}  // namespace fttt::rt
