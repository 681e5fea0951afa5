#include "runtime/fake/tensix/arithmetic.hpp"

#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>
#include <random>

#include "tests/support/property.hpp"

namespace fttt::test {
namespace {

using fake::tensix::DstRow;
using fake::tensix::fastest_arithmetic;
using fake::tensix::portable_arithmetic;
using fake::tensix::SrcRow;

// What a Bfp8_b code is worth, as bf16, worked out in floating point.
uint16_t worth_of(uint32_t shared, uint32_t code) {
  if (code == 0x80) return 0xFF80;
  if (code == 0) return 0;
  int exponent = 0;
  const double fraction = std::frexp(code & 0x7F, &exponent);
  const uint32_t field = (shared + exponent - 7) % 256;
  return (code & 0x80) << 8 | field << 7 | static_cast<uint32_t>(fraction * 256 - 128);
}

TEST_CASE("every block-float code widens to its worth under every exponent") {
  std::array<uint8_t, 256> codes{};
  std::iota(codes.begin(), codes.end(), 0);
  for (const auto* arithmetic : {&portable_arithmetic(), &fastest_arithmetic()}) {
    uint32_t wrong = 0;
    for (uint32_t first = 0; first < 256; ++first) {
      std::array<uint8_t, 32> exponents{};
      std::iota(exponents.begin(), exponents.end(), first);
      SrcRow rows[32];
      arithmetic->widen_bfp8(exponents.data(), codes.data(), rows, 16);
      for (uint32_t i = 0; i < 256; ++i) wrong += rows[i / 16].bf16[i % 16] != worth_of(exponents[i / 16], i);
      arithmetic->widen_bfp4(exponents.data(), codes.data(), rows, 32);
      for (uint32_t i = 0; i < 512; ++i) {
        const uint32_t nibble = i % 2 == 0 ? i / 2 % 16 : i / 2 / 16;
        wrong += rows[i / 16].bf16[i % 16] != worth_of(exponents[i / 16], nibble << 4);
      }
    }
    CHECK(wrong == 0);
  }
}

// Numbers whose exponent fields lie near a centre, a few of them zero or denormal. Sparse fractions make
// ties.
class Population {
 public:
  Population(std::mt19937& random, uint32_t centre)
      : random_{random}, centre_{centre}, spread_{1U << random() % 5}, sparse_{random() % 2 == 0} {}

  uint32_t fp32() {
    const uint32_t field = random_() % 12 == 0 ? 0 : (centre_ - random_() % spread_) % 256;
    const uint32_t first = random_(), second = random_();
    return ((sparse_ ? first & second : first) & 0x807F'FFFF) | field << 23;
  }

  void fill(std::span<SrcRow> rows) {
    for (SrcRow& row : rows) {
      for (uint16_t& datum : row.bf16) datum = fp32() >> 16;
    }
  }

 private:
  std::mt19937& random_;
  uint32_t centre_, spread_;
  bool sparse_;
};

TEST_CASE("the fastest path gives the portable path's bits") {
  // The vector path's limits are 72 and 182.
  const auto centre = rc::gen::element<uint32_t>(127U, 127U, 140U, 72U, 73U, 88U, 182U, 183U, 16U, 255U);
  check_property(2000, [&] {
    std::mt19937 random{*any_bits()};
    const uint32_t weight_centre = *centre, activation_centre = *centre;
    SrcRow weights[16], activations[8];
    Population{random, weight_centre}.fill(weights);
    Population{random, activation_centre}.fill(activations);

    const uint32_t near_product = weight_centre + activation_centre - 127 + pick(-10, 29);
    Population sums{random, pick(0, 3) == 3 ? *centre : near_product};
    DstRow plain[8], fast[8];
    for (DstRow& row : plain) {
      for (uint32_t& datum : row.fp32) datum = sums.fp32();
    }
    std::memcpy(fast, plain, sizeof plain);

    fake::tensix::FaceCache cache;
    for (uint32_t phase = 0; phase < 4; ++phase) {
      const uint32_t rows = pick(0U, 255);
      portable_arithmetic().multiply({weights, &cache, activations, plain, rows, phase});
      fastest_arithmetic().multiply({weights, &cache, activations, fast, rows, phase});
      RC_ASSERT(std::memcmp(fast, plain, sizeof plain) == 0);
    }
  });
}

}  // namespace
}  // namespace fttt::test
