#include "runtime/device/store/heap.hpp"

#include <algorithm>

#include "runtime/device/store/placement.hpp"
#include "tests/support/property.hpp"

namespace fttt::test {

TEST_CASE("the heap agrees with a map of every block through random allocations, claims and frees") {
  constexpr uint32_t begin = 640;
  constexpr uint32_t blocks = 200;
  enum Action : int { allocate, claim, release };
  const auto any_step =
      rc::gen::tuple(between<int>(allocate, release), between(1U, 1500), between(0U, blocks - 1));
  check_property(100, [&] {
    DramHeap heap{begin, begin + 64 * blocks};
    std::string used(blocks, '.');
    std::vector<std::pair<DramAllocation, uint32_t>> held;
    using Steps = std::vector<std::tuple<int, uint32_t, uint32_t>>;
    for (const auto& [action, bytes, place] : *rc::gen::scale(2, rc::gen::container<Steps>(any_step))) {
      const uint32_t length = (bytes + 63) / 64;
      const std::string gap(length, '.');
      std::optional<DramAllocation> got;
      if (action == allocate) {
        got = heap.allocate(bytes);
        RC_ASSERT(got.has_value() == contains(used, gap));
      } else if (action == claim) {
        got = heap.claim(begin + 64 * place, bytes);
        RC_ASSERT(got.has_value() == (used.substr(place, length) == gap));
      } else if (!held.empty()) {
        std::swap(held[place % held.size()], held.back());
        const auto& [allocation, its_length] = held.back();
        used.replace((allocation.address - begin) / 64, its_length, its_length, '.');
        held.pop_back();
      }
      if (got) {
        RC_ASSERT(got->address % 64 == 0U);
        RC_ASSERT(used.substr((got->address - begin) / 64, length) == gap);
        used.replace((got->address - begin) / 64, length, length, '#');
        held.emplace_back(*got, length);
      }
      RC_ASSERT(heap.free_bytes() == uint64_t{64} * std::ranges::count(used, '.'));
    }
    held.clear();
    RC_ASSERT(heap.largest_gap_bytes() == 64 * blocks);
  });
}

TEST_CASE("an allocation may outlive its heap, and absurd sizes are refused") {
  std::optional<DramAllocation> kept;
  {
    DramHeap heap{64, 4096};
    CHECK_FALSE(heap.allocate(0));
    CHECK_FALSE(heap.allocate(UINT64_MAX));
    CHECK_FALSE(heap.claim(0, 64));
    CHECK_FALSE(heap.claim(96, 64));
    kept = heap.allocate(100);
  }
  CHECK(kept.value_or(DramAllocation{}).address == 64);
}

TEST_CASE("shards are one run a bank and expert, and differ by at most a tile, on seven banks as on eight") {
  for (const uint32_t banks : {7U, 8U}) {
    for (uint32_t columns = 1; columns < 600; columns += 37) {
      const TensorShape shape{TensorShape::Kind::weight, tile::Format::bfp8, 161, columns, 2};
      const Tensor tensor{.shape = shape, .banks = banks, .address = 6400, .keep = nullptr};
      std::vector<uint64_t> bytes(banks);
      uint64_t runs = 0;
      for (uint64_t offset = 0; offset < payload_bytes(shape); ++runs) {
        const DramRun run = run_at(tensor, offset, UINT64_MAX);
        REQUIRE(run.address + run.bytes <= 6400 + tensor.bytes_per_bank());
        bytes[run.bank] += run.bytes;
        offset += run.bytes;
      }
      CHECK(runs == 2 * std::min<uint64_t>(banks, shape.tiles()));
      CHECK(std::ranges::max(bytes) - std::ranges::min(bytes) <= 2 * 1088);
      CHECK(bytes.back() == bytes_in_bank(tensor, banks - 1));
    }
  }
}

}  // namespace fttt::test
