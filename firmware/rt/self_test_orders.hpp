// During the self-test BRISC gives orders, and each TRISC passes them to its Tensix thread. A TRISC hangs
// when its thread does. BRISC never touches a thread, so it can always tell the host what happened.
#pragma once

#include "firmware/hw/tensix_isa.hpp"
#include "firmware/rt/memory.hpp"

namespace fttt::rt::self_test {

enum Thread : uint32_t { unpack_thread, math_thread, pack_thread };

enum class Order : uint32_t {
  none,
  settle,            // Ends a half-made recording, and waits for all earlier work of the thread.
  swing_semaphores,  // Takes each semaphore to 0 and then to 1. It does not need the thread.
  open_semaphores,   // Makes each semaphore neither zero nor full.
  // These three take 0 for SrcA or 1 for SrcB.
  supply_bank,   // Hands a bank of zeros to the matrix unit.
  release_bank,  // Hands the matrix unit's bank back.
  skip_bank,     // Moves the matrix unit on to its other bank.
  init,          // Of the thread's driver.
  // These take a half of Dst.
  clear,
  pack_one_row,
  feed,
  multiply,
  pack,
};

inline constexpr uint32_t argument_shift = 8;

inline abi::SelfTest& report() { return at<abi::SelfTest>(abi::l1::self_test); }

inline void give(uint32_t thread, Order order, uint32_t argument = 0) {
  poke(report().orders[thread], static_cast<uint32_t>(order) | argument << argument_shift);
}

// As of the last fence. All that the thread was given has then finished.
inline bool is_idle(uint32_t thread) { return peek(report().orders[thread]) == 0; }

class Stopwatch {
 public:
  bool has_passed(uint32_t cycles) const { return reg(hw::tile::cycles_low) - start_ > cycles; }

 private:
  uint32_t start_ = reg(hw::tile::cycles_low);
};

// BRISC. Ends whatever earlier software left in the coprocessor's threads and Src banks.
// It gives Verdict::passed if there was nothing, and otherwise `cleaned` or `stuck`.
abi::Verdict clean_coprocessor();

// A TRISC's side of the orders from `settle` to `skip_bank`.
void obey_cleaning_order(Order order, uint32_t src);

}  // namespace fttt::rt::self_test
