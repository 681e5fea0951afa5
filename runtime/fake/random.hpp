// Pseudo-random contents for uninitialised memory, and pseudo-random delays. Both repeat for a given seed.
#pragma once

#include <cstdint>
#include <span>

namespace fttt::fake {

// The output function of SplitMix64. State files depend on it.
constexpr uint64_t scramble(uint64_t value) {
  value = (value ^ value >> 30) * 0xBF58'476D'1CE4'E5B9;
  value = (value ^ value >> 27) * 0x94D0'49BB'1331'11EB;
  return value ^ value >> 31;
}

class Random {
 public:
  explicit Random(uint64_t seed) : state_{seed} {}

  uint64_t next() { return scramble(state_ += 0x9E37'79B9'7F4A'7C15); }
  uint32_t below(uint32_t limit) { return static_cast<uint32_t>((next() >> 32) * limit >> 32); }

  // A quarter of the words are all ones, which is not a number in any float format.
  void fill_with_garbage(std::span<uint64_t> words) {
    for (uint64_t& word : words) {
      const uint64_t drawn = next();
      word = drawn % 4 == 0 ? ~uint64_t{0} : drawn;
    }
  }

 private:
  uint64_t state_;
};

// Delays that the hardware's documents allow, and that expose races. On every seed, NoC data lands after its
// request has left, a hart's data cache is stale until a fence, and the coprocessor's units run side by side.
// A seed other than 0 adds these:
//   - Requests, data and acknowledgements are each up to 4,096 cycles late, and rarely 131,072, so they
//     overtake each other. Writes on one static channel stay in order only where they overlap, or outside L1.
//   - The 16-byte pieces of a packet land in two lots, in any order.
//   - The host's writes to L1 through a relaxed window overtake each other.
//   - Harts, initiators and Tensix units pause at random.
//   - Resetting a TRISC drops some of the instructions that its Tensix thread has not begun.
class Adversity {
 public:
  explicit Adversity(uint64_t seed) : active_{seed != 0}, random_{scramble(seed)} {}

  bool active() const { return active_; }
  uint32_t below(uint32_t limit) { return random_.below(limit); }

  // The rare delay outlasts a visit from the host, such as one that stops a core and starts it again.
  uint32_t packet_delay() { return delay(2, 12) + (active_ && below(256) == 0 ? below(1U << 17) : 0); }
  uint32_t initiator_delay() { return delay(4, 8); }
  uint32_t hart_delay() { return delay(16, 11); }

 private:
  // One time in `odds`, fewer than 2^bits cycles, with every order of magnitude equally likely.
  uint32_t delay(uint32_t odds, uint32_t bits) {
    if (!active_ || below(odds) != 0) return 0;
    return below(2U << below(bits));
  }

  bool active_;
  Random random_;
};

}  // namespace fttt::fake
