#include "runtime/fake/scheduler.hpp"

#include <bit>

namespace fttt::fake {

inline Scheduler::Event& Scheduler::take_next() {
  now_ = next_;
  const uint32_t index = now_ % slot_count;
  Slot& slot = slots_[index];
  Event& event = *slot.first;
  slot.first = event.next;
  if (slot.first == nullptr) {
    uint64_t& word = used_slots_[index / word_bits];
    word &= ~(uint64_t{1} << index % word_bits);
    if (word == 0) used_words_ &= ~(uint64_t{1} << index / word_bits);
    next_ = find_next();
  }
  return event;
}

inline uint64_t Scheduler::find_next() const {
  if (used_words_ == 0) return never;
  const uint32_t index = now_ % slot_count;
  const uint32_t word = index / word_bits;
  if (const uint64_t later = used_slots_[word] >> index % word_bits; later != 0) {
    return now_ + std::countr_zero(later);
  }
  const uint32_t words_on = 1 + std::countr_zero(std::rotr(used_words_, static_cast<int>(word + 1)));
  const uint64_t found = used_slots_[(word + words_on) % word_bits];
  return now_ - index % word_bits + uint64_t{words_on} * word_bits + std::countr_zero(found);
}

void Scheduler::run_until(uint64_t limit, const bool& stop) {
  limit_ = limit;
  while (!stop && next_ <= limit) {
    Event& event = take_next();
    if (event.cycle > now_) {
      insert(event);
      continue;
    }
    event.call(event.closure);
    events_.give_back(event);
  }
  if (!stop) now_ = std::max(now_, limit);
}

}  // namespace fttt::fake
