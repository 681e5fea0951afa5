// Finds out that a hart is going round a loop in which it only reads, so that it can sleep instead.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

namespace fttt::fake {

// All that decides what a hart does next, apart from the shared words that it reads.
struct PrivateState {
  std::array<uint32_t, 32> registers{};
  uint64_t local_ram_hash = 0;
  uint32_t pc = 0;
};

// It marks a point in the hart's run and collects what is read from there on. If the hart comes back to the
// mark in the same state, it will do so for ever, until one of those words changes. A mark that is not met
// again moves on at growing intervals (Brent's cycle search), so the loop's shape does not matter.
class Poll {
 public:
  struct Watch {
    const uint32_t* word;
    uint32_t seen;
    uint32_t address;
    uint32_t offset_cycles;  // From the mark.
    bool missed;             // The read went past the data cache to L1, and so changed what the cache holds.
  };

  // The hart did something that others can see, or read something that changes with time.
  void forget() { marked_ = false; }

  // Call it before each read of a shared word. True if the hart is back at the mark, unchanged.
  bool came_round(uint32_t pc, const uint32_t* registers, uint64_t local_ram_hash, uint64_t cycle);

  void watch(const uint32_t* word, uint32_t seen, uint32_t address, uint64_t cycle, bool missed = false) {
    if (!marked_) return;
    if (watches_.size() == most_watches) return forget();
    watches_.push_back({word, seen, address, static_cast<uint32_t>(cycle - marked_at_), missed});
  }

  // Whether the hart has been back to the mark's instruction, in whatever state.
  bool looping() const { return marked_ && looping_; }

  std::span<const Watch> watches() const { return watches_; }

  // A word that no longer holds what the hart saw, or null.
  const Watch* changed() const {
    for (const Watch& watch : watches_) {
      if (*watch.word != watch.seen) return &watch;
    }
    return nullptr;
  }

  // For a hart that came round at `asleep_since`: the start of the first turn that reads a changed word at or
  // after `now`. It can lie a little in the past.
  uint64_t turn_that_notices(uint64_t asleep_since, uint64_t now) const;

 private:
  static constexpr uint32_t first_patience = 4;
  static constexpr uint32_t most_watches = 2048;

  void mark(uint32_t pc, const uint32_t* registers, uint64_t local_ram_hash, uint64_t cycle);

  bool marked_ = false;
  bool looping_ = false, warmed_up_ = false;
  uint32_t reads_ = 0, patience_ = 0;
  uint64_t marked_at_ = 0;
  PrivateState mark_;
  std::vector<Watch> watches_;
};

}  // namespace fttt::fake
