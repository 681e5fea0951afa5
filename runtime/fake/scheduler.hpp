// Simulated time: a wheel of events, one slot a cycle.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <new>
#include <type_traits>

#include "runtime/fake/pool.hpp"

namespace fttt::fake {

class Scheduler {
 public:
  static constexpr uint64_t never = std::numeric_limits<uint64_t>::max();

  uint64_t now() const { return now_; }
  bool empty() const { return next_ == never; }

  // Calls `action` at `cycle`, or next if that has passed.
  template <class Action>
  void at(uint64_t cycle, const Action& action) {
    static_assert(sizeof(Action) <= closure_bytes && std::is_trivially_copyable_v<Action>);
    Event& event = events_.take();
    event.cycle = cycle;
    event.call = [](const std::byte* closure) {
      (*std::launder(reinterpret_cast<const Action*>(closure)))();
    };
    new (event.closure) Action{action};
    insert(event);
  }

  // For the running event: moves time on to `cycle` if nothing else is due by then.
  bool try_reach(uint64_t cycle) {
    if (cycle <= now_) return true;
    if (cycle >= next_ || cycle > limit_) return false;
    now_ = cycle;
    return true;
  }

  // Runs all that is due up to and including `limit`, unless an event sets `stop` first.
  void run_until(uint64_t limit, const bool& stop = false);

 private:
  static constexpr size_t closure_bytes = 32;
  static constexpr uint32_t word_bits = 64;
  static constexpr uint32_t slot_count = word_bits * word_bits;

  struct Event {
    Event* next;
    uint64_t cycle;
    void (*call)(const std::byte* closure);
    alignas(uint64_t) std::byte closure[closure_bytes];
  };
  struct Slot {
    Event* first = nullptr;
    Event* last = nullptr;
  };

  // An event more than one turn away waits in the farthest slot, and goes round again from there.
  void insert(Event& event) {
    const uint64_t due = std::clamp(event.cycle, now_, now_ + slot_count - 1);
    const uint32_t index = due % slot_count;
    const uint64_t bit = uint64_t{1} << index % word_bits;
    uint64_t& word = used_slots_[index / word_bits];
    Slot& slot = slots_[index];
    event.next = nullptr;
    ((word & bit) == 0 ? slot.first : slot.last->next) = &event;
    slot.last = &event;
    word |= bit;
    used_words_ |= uint64_t{1} << index / word_bits;
    next_ = std::min(next_, due);
  }
  Event& take_next();
  uint64_t find_next() const;

  uint64_t now_ = 0;
  uint64_t next_ = never;  // The cycle of the first slot in use.
  uint64_t limit_ = 0;
  uint64_t used_words_ = 0;  // Which words of used_slots_ are not zero.
  std::array<uint64_t, word_bits> used_slots_{};
  std::array<Slot, slot_count> slots_{};
  Pool<Event> events_;
};

}  // namespace fttt::fake
