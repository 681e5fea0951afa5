// A matmul on every board and host that we can pose as.
#include <thread>

#include "firmware/hw/niu.hpp"
#include "runtime/backend/fake.hpp"
#include "runtime/fake/chip.hpp"
#include "tests/host/boards/resident_matmul.hpp"
#include "tests/support/probes.hpp"
#include "tests/support/standin.hpp"

namespace fttt::test {
namespace {

const std::vector<uint32_t>& unharvested_bits() {
  static const std::vector<uint32_t> bits = ResidentMatmul{open_card("fake:board=p150a-140"), 1, 1}.bits();
  return bits;
}

// The fake stops at any access to a dead tile.
void check_same_bits(std::unique_ptr<Card> card) {
  ResidentMatmul matmul{std::move(card)};
  CHECK(matmul.bits() == unharvested_bits());
  CHECK(fake_behind(matmul.device().card().slot())->hazards().empty());
}

TEST_CASE("every pair of harvested columns gives the same bits") {
  const uint16_t columns[] = {1, 2, 3, 4, 5, 6, 7, 10, 11, 12, 13, 14, 15, 16};
  for (const uint16_t first : columns) {
    for (const uint16_t second : columns) {
      if (second <= first) continue;
      const std::string spec = fmt::format("fake:harvest={}+{}", first, second);
      CAPTURE(spec);
      auto card = open_card(spec);
      REQUIRE(card->topology().core_count() == 120);
      for (const uint16_t x : card->topology().columns) {
        const uint32_t mesh_x = must(card->read32({x, 2}, hw::niu::base(0) + hw::niu::physical_node_id)) % 64;
        REQUIRE((mesh_x != first && mesh_x != second && card->topology().mesh_of({x, 2})->x == mesh_x));
      }
      check_same_bits(std::move(card));
    }
  }
}

TEST_CASE("each missing or untrained bank gives the same bits") {
  for (uint32_t bank = 0; bank < 8; ++bank) {
    for (const std::string& spec :
         {fmt::format("fake:missing-bank={}", bank), fmt::format("fake:untrained-bank={}", bank),
          fmt::format("fake:missing-bank={},untrained-bank={}", bank, (bank + 3) % 8)}) {
      CAPTURE(spec);
      const CaughtWarnings warnings;
      auto card = open_card(spec);
      const size_t untrained = contains(spec, "untrained") ? 1 : 0;
      CHECK(card->topology().banks.size() == 8 - untrained - (contains(spec, "missing") ? 1 : 0));
      CHECK(warnings.lines.size() == untrained);
      check_same_bits(std::move(card));
    }
  }
}

TEST_CASE("every kind of host gives the same bits, and is left as it was") {
  const StandInOptions hosts[] = {{},
                                  {.iommu = false, .large_windows = 0, .powers_down = true},
                                  {.chip = "fake:seed=5", .has_dma_buffers = false},
                                  {.chip = "fake:seed=6", .iommu = false, .has_dma_buffers = false},
                                  {.chip = "fake:board=p100a", .driver_bound = false}};
  for (const StandInOptions& host : hosts) {
    const auto kernel = StandIn::make(host);
    for (int owner = 0; owner < 2; ++owner) check_same_bits(must(Card::open(kernel->slot())));
    CHECK(kernel->leaks() == "");
    CHECK(kernel->violations().empty());
  }
}

TEST_CASE("several cards in one process work side by side from different threads" *
          doctest::test_suite("threads")) {
  const std::vector<uint32_t>& expected = unharvested_bits();
  std::vector<std::jthread> threads;
  for (const char* spec : {"fake", "fake:board=p100a", "standin", "standin-pci:harvest=1+2"}) {
    threads.emplace_back([&expected, spec] {
      ResidentMatmul matmul{open_card(spec), 2, 4};
      for (int launch = 0; launch < 5; ++launch) CHECK(matmul.bits() == expected);
      CHECK(matmul.device().launches() == 5);
    });
  }
}

TEST_CASE("a card lost under a launch is reported, and not accessed again") {
  for (const bool driver_bound : {true, false}) {
    const auto kernel = StandIn::make({.driver_bound = driver_bound});
    StandIn::Counts when_lost;
    {
      ResidentMatmul matmul{must(Card::open(kernel->slot())), 2, 4};
      REQUIRE(matmul.run() == FT_TT_OK);
      kernel->fake_chip()->lose_card();
      CHECK(matmul.run() == FT_TT_ENODEV);
      CHECK(contains(ft_tt_last_error(), "all ones"));
      when_lost = kernel->counts();
      CHECK(matmul.run() == FT_TT_ENODEV);
    }
    CHECK(kernel->counts().loads == when_lost.loads);
    CHECK(kernel->counts().stores == when_lost.stores);
    CHECK(kernel->leaks() == "");
  }
}

}  // namespace
}  // namespace fttt::test
