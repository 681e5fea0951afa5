// Lanes for the vector unit: random bits, mixed with the cases where arithmetic goes wrong. A seed gives the
// same on every computer.
#pragma once

#include <cstdint>

namespace fttt::test {

class VectorData {
 public:
  explicit VectorData(uint64_t seed) : state_{seed} {}

  // SplitMix64.
  uint64_t bits() {
    uint64_t mixed = state_ += 0x9E37'79B9'7F4A'7C15;
    mixed = (mixed ^ mixed >> 30) * 0xBF58'476D'1CE4'E5B9;
    mixed = (mixed ^ mixed >> 27) * 0x94D0'49BB'1331'11EB;
    return mixed ^ mixed >> 31;
  }
  uint32_t below(uint32_t limit) { return bits() % limit; }

  uint32_t datum() {
    // Pairs of these put a product at either end of the range.
    static constexpr uint32_t edge_exponents[16] = {0,   0,   1,   2,   63,  64,  65,  126,
                                                    127, 128, 190, 191, 252, 253, 254, 255};
    const uint64_t drawn = bits();
    const uint32_t any = drawn, choice = drawn >> 32, place = (choice >> 8 & 0xFF) % 24;
    const uint32_t fractions[8] = {0, ~0U, 1U << place, ~0U << place, ~(1U << place), any << place, any, any};
    const uint32_t unscaled = (any & 0x8000'0000) | (fractions[choice >> 3 & 7] & 0x7F'FFFF);
    switch (choice % 8) {
      case 0:
      case 1:
        return any;
      case 2:
        return any % 81 - 40;
      case 3:
      case 4:
        return unscaled | edge_exponents[choice >> 16 & 15] << 23;
      default:
        return unscaled | (112 + (choice >> 16 & 31)) << 23;
    }
  }

  // Within a few units in the last place of `value`, with either sign.
  uint32_t near(uint32_t value) {
    const uint64_t drawn = bits();
    return (value + drawn % 5 - 2) ^ (drawn >> 32 & 0x8000'0000);
  }

  // An addend that cancels most of a x b, or doubles it.
  uint32_t near_product(uint32_t a, uint32_t b) {
    const uint64_t product = uint64_t{(a & 0x7F'FFFF) | 0x80'0000} * ((b & 0x7F'FFFF) | 0x80'0000);
    const uint32_t carry = product >> 47, exponent = (a >> 23 & 0xFF) + (b >> 23 & 0xFF) + carry - 127;
    return near(exponent << 23 | (product >> (23 + carry) & 0x7F'FFFF));
  }

 private:
  uint64_t state_;
};

}  // namespace fttt::test
