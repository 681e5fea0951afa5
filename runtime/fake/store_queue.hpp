// A hart's stores on their way to L1: what they cost, and which of them a store to a register could overtake.
// Source: tt-isa-documentation, BlackholeA0/TensixTile/BabyRISCV/MemoryOrdering.md.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "runtime/fake/data_cache.hpp"
#include "runtime/fake/timing.hpp"

namespace fttt::fake {

// A store is known to have reached L1 once a load from L1, issued after the store left the queue, has
// returned.
class StoreQueue {
 public:
  struct Store {
    uint64_t number = 0;  // Counting the hart's stores to any address, from 1.
    uint64_t cycle = 0, lands_at = 0;
    uint32_t address = 0, pc = 0;
  };

  void store_elsewhere(uint64_t cycle) {
    ++count_;
    others_land_at_ = cycle + timing::other_store_latency;
  }

  // Returns the cycle at which the queue has room for it.
  uint64_t store_to_l1(uint32_t address, uint32_t pc, uint64_t cycle) {
    const bool joins_last = newest().address / DataCache::line_bytes == address / DataCache::line_bytes &&
                            newest().number == count_ && empty_at_ > cycle;
    if (!joins_last) empty_at_ = std::max(empty_at_, cycle) + timing::l1_store_interval;
    const uint64_t leaves_at = empty_at_ - timing::l1_store_interval;
    const uint64_t lands_at = std::max(cycle + timing::l1_store_latency, leaves_at + 1);
    recent_[++newest_ % recent_.size()] = {++count_, cycle, lands_at, address, pc};
    constexpr uint64_t capacity_cycles = uint64_t{timing::store_queue_entries} * timing::l1_store_interval;
    return std::max(cycle + capacity_cycles, empty_at_) - capacity_cycles;
  }

  // Returns the cycle from which the stores no longer hold it up.
  uint64_t fence() {
    fenced_ = count_;
    return std::max(newest().lands_at, others_land_at_);
  }

  // Returns the cycle at which its result can be used. It passes stores to other words.
  uint64_t load_from_l1(uint32_t address, uint64_t cycle) {
    uint64_t returns_at = cycle + timing::l1_load_latency;
    if (confirmed_ >= newest().number) return returns_at;
    uint64_t ahead = std::max(fenced_, count_ - std::min<uint64_t>(count_, timing::store_queue_entries));
    for (const Store& store : recent_) {
      if (store.address / sizeof(uint32_t) != address / sizeof(uint32_t)) continue;
      ahead = std::max(ahead, store.number);
      returns_at = std::max(returns_at, store.lands_at + 1 + timing::l1_load_latency);
    }
    if (ahead <= confirmed_) return returns_at;
    confirmed_earlier_ = known_at(cycle);
    confirmed_ = ahead;
    return confirmed_at_ = returns_at;
  }

  // A store to this range that may not have reached L1 by `cycle`, or null.
  const Store* find_unconfirmed(uint32_t address, uint32_t bytes, uint64_t cycle) const {
    for (const Store& store : recent_) {
      const bool doubtful = store.number > known_at(cycle) && cycle < store.cycle + longest_delay_cycles;
      if (doubtful && store.address - address < bytes) return &store;
    }
    return nullptr;
  }

 private:
  // The manual sets no bound, but promises that the queue drains by itself.
  static constexpr uint64_t longest_delay_cycles = 1000;

  const Store& newest() const { return recent_[newest_ % recent_.size()]; }
  uint64_t known_at(uint64_t cycle) const { return cycle >= confirmed_at_ ? confirmed_ : confirmed_earlier_; }

  uint64_t count_ = 0, fenced_ = 0;
  uint64_t confirmed_ = 0, confirmed_at_ = 0, confirmed_earlier_ = 0;
  uint64_t empty_at_ = 0, others_land_at_ = 0;
  uint32_t newest_ = 0;
  std::array<Store, 8> recent_{};
};

}  // namespace fttt::fake
