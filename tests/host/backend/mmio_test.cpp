#include "runtime/backend/mmio.hpp"

#include "runtime/backend/tlb.hpp"
#include "tests/support/probes.hpp"

namespace fttt::test {
namespace {

TEST_CASE("a copy touches each byte once, in ascending and naturally aligned pieces") {
  for (uintptr_t address = 0; address < 32; ++address) {
    for (size_t bytes = 0; bytes < 100; ++bytes) {
      size_t next = 0;
      size_t pieces = 0;
      bool orderly = true;
      mmio::for_each_piece<16>(address, bytes, [&]<size_t Width>(size_t offset) {
        orderly = orderly && offset == next && (address + offset) % Width == 0;
        next += Width;
        ++pieces;
      });
      REQUIRE((orderly && next == bytes));
      REQUIRE(pieces <= bytes / 16 + 12);
      if (address % 4 == 0 && bytes == 4) REQUIRE(pieces == 1);
    }
  }
}

TEST_CASE("stores and loads move exactly their bytes, whatever the alignment of either end") {
  const std::vector<std::byte> source = noise(128, 1);
  for (size_t to = 0; to < 20; ++to) {
    for (size_t bytes = 0; bytes < 70; ++bytes) {
      const auto data = std::span{source}.subspan(bytes % 7, bytes);
      std::vector<std::byte> expected(128), device(128), back(128);
      std::copy(data.begin(), data.end(), &expected[to]);
      mmio::store(&device[to], data);
      REQUIRE(device == expected);
      mmio::load(data.data(), std::span{back}.subspan(to, bytes));
      REQUIRE(back == expected);
    }
  }
}

// The words were worked out from ttsim's decoder, not from our fields.
TEST_CASE("a window's target encodes to the words that the simulator expects") {
  using hw::tlb::Ordering;
  CHECK(encode_tlb(hw::tlb::small, {1, 2}, 0x20'0000, Ordering::relaxed) == TlbWords{1, 0x0004'0800, 0});
  CHECK(encode_tlb(hw::tlb::small, {8, 0}, 0x8000'0000, Ordering::strict) == TlbWords{0x400, 0x4000, 0x40});
  CHECK(encode_tlb(hw::tlb::large, {18, 23}, 0, Ordering::strict) == TlbWords{0, 0x0800'05D2, 0});
}

}  // namespace
}  // namespace fttt::test
