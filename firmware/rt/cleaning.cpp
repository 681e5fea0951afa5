// Resetting the harts leaves the coprocessor as it was: a thread may wait for a Src bank or a semaphore, and
// a bank may still belong to the matrix unit, which would then multiply every later tile by the wrong one.
//
// Cleaning lets the old work run out. For example, thread 1 was left with an MVMUL whose operands never came.
// Thread 0 is idle, so it supplies banks of zeros until thread 1 is idle too, and thread 1 then releases
// those that are left over. A thread supplies or releases only once its own old work is done, so it races
// with nobody.
//
// The soft-reset bits and CLEARDVALID's reset would be shorter, but both are reported to spoil the
// arithmetic.
#include "firmware/rt/self_test_orders.hpp"
#include "firmware/rt/tensix/common.hpp"

namespace fttt::rt::self_test {
namespace {

namespace isa = hw::tensix;

// Old work that waits for nothing ended long ago, so this only has to cover obeying one order.
constexpr uint32_t patience_cycles = 16'384;
constexpr uint32_t most_silences = 6;  // Times that the patience may run out.
constexpr uint32_t most_orders = 512;  // Far more banks than a full queue can wait for.
constexpr uint32_t longest_recording = 64;
constexpr uint32_t src_count = 2;

struct Banks {
  bool next_full;  // The one that the matrix unit reads next.
  bool other_full;
  bool in_step;  // The unpacker fills next what the matrix unit reads next.

  bool clean() const { return !next_full && !other_full && in_step; }
};

Banks look_at(uint32_t src) {
  const hw::tile::SrcSignals& signals = hw::tile::src_signals[src];
  reg(hw::tile::debug_select) = signals.select;
  // The selection takes some cycles to travel round the bus.
  uint32_t word = 0;
  for (uint32_t read = 0; read < 4; read++) {
    fence();
    word = reg(hw::tile::debug_data);
  }
  const auto bit = [word](uint32_t number) { return word >> number & 1; };
  const uint32_t next = bit(signals.matrix_bank);
  return {bit(signals.full[next]) != 0, bit(signals.full[next ^ 1]) != 0, bit(signals.filling_bank) == next};
}

// Which threads were idle before the banks were looked at.
struct Idle {
  bool unpack = is_idle(unpack_thread), math = is_idle(math_thread), pack = is_idle(pack_thread);
  bool math_has_old_work = peek(report().orders[math_thread]) == static_cast<uint32_t>(Order::settle);

  bool all() const { return unpack && math && pack; }
};

// Gives at most one order that brings a Src nearer to clean.
bool move_bank(const Idle& idle, uint32_t src) {
  const Banks banks = look_at(src);
  if (idle.math && banks.next_full) {
    give(math_thread, Order::release_bank, src);
  } else if (idle.math && (banks.other_full || (idle.unpack && !banks.in_step))) {
    give(math_thread, Order::skip_bank, src);
  } else if (idle.unpack && idle.math_has_old_work && !banks.next_full &&
             !(banks.other_full && !banks.in_step)) {
    give(unpack_thread, Order::supply_bank, src);
  } else {
    return false;
  }
  return true;
}

// Nothing has moved for a long time. Either a thread waits for a semaphore, or thread 0 waits for room in one
// Src while thread 1 waits for the other, and only thread 2 can make that room.
void break_silence(const Idle& idle, uint32_t round) {
  for (uint32_t src = 0; src < src_count && idle.pack && round % 2 == 1; src++) {
    const Banks banks = look_at(src);
    if (banks.other_full)
      return give(pack_thread, banks.next_full ? Order::release_bank : Order::skip_bank, src);
  }
  for (uint32_t thread = isa::thread_count; thread-- != 0;) {
    if (is_idle(thread)) return give(thread, Order::open_semaphores);
  }
}

bool become_idle(Thread first, Thread last) {
  for (const Stopwatch waited;;) {
    const bool expired = waited.has_passed(patience_cycles);
    fence();
    if (is_idle(first) && is_idle(last)) return true;
    if (expired) return false;
  }
}

// True if every thread finishes by itself. TRISC2 goes last, since it can free the others only until it
// hangs.
bool settle_threads() {
  give(unpack_thread, Order::settle);
  give(math_thread, Order::settle);
  const bool settled = become_idle(unpack_thread, math_thread);
  if (!settled) {
    give(pack_thread, Order::swing_semaphores);
    if (!become_idle(pack_thread, pack_thread)) return false;
  }
  give(pack_thread, Order::settle);
  return become_idle(pack_thread, pack_thread) && settled;
}

bool is_clean(const Idle& idle) { return idle.all() && look_at(0).clean() && look_at(1).clean(); }

}  // namespace

[[gnu::cold]] abi::Verdict clean_coprocessor() {
  if (settle_threads() && is_clean({})) return abi::Verdict::passed;
  Stopwatch silence;
  for (uint32_t orders = 0, silences = 0; orders < most_orders && silences < most_silences;) {
    const bool expired = silence.has_passed(patience_cycles);
    fence();
    const Idle idle;
    if (is_clean(idle)) return abi::Verdict::cleaned;
    if (move_bank(idle, 0) || move_bank(idle, 1)) {
      orders++;
      silence = {};
    } else if (expired) {
      break_silence(idle, silences++);
      silence = {};
    }
  }
  const Idle idle;
  poke(report().stuck_thread, !idle.unpack              ? unpack_thread
                              : !idle.math || idle.pack ? math_thread
                                                        : pack_thread);
  return abi::Verdict::stuck;
}

[[gnu::cold]] void obey_cleaning_order(Order order, uint32_t src) {
  using tensix::push;
  if (order == Order::swing_semaphores) {
    for (uint32_t index = 0; index < hw::tile::semaphore_count; index++) {
      volatile uint32_t& semaphore = reg(hw::tile::semaphores + 4 * index);
      for (uint32_t left = hw::tile::semaphore_limit; left != 0 && semaphore != 0; left--) {
        semaphore = hw::tile::semaphore_down;
      }
      semaphore = hw::tile::semaphore_up;
    }
    return;
  }
  if (order == Order::settle) {
    for (uint32_t left = longest_recording; left != 0; left--) tensix::issue<isa::nop>();
    // A latched wait does not count as unfinished work, but it holds back any other wait.
    tensix::hold_config_for<isa::stallwait::scalar>();
  } else if (order == Order::open_semaphores) {
    for (uint32_t index = 0; index < hw::tile::semaphore_count; index++)
      push(isa::semaphore::init(index, 1, 2));
  } else if (order == Order::supply_bank) {
    push(isa::unpacr::zero_bank(src) | isa::unpacr::hand_over_zeros.mask());
  } else {
    tensix::set_thread_config(isa::thread_config::keep_banks, order == Order::skip_bank ? 1U << src : 0);
    push(isa::setrwc::release_bank(src));
  }
  tensix::drain();
}

}  // namespace fttt::rt::self_test
