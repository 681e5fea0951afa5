// Repeatable garbage and repeatable bad luck.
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

// Delays that the documents allow but do not promise. Seed 0 has none.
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
