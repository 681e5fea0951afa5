// The kmd and pci back ends, over the stand-in for the kernel.
#include <cerrno>
#include <functional>

#include "firmware/hw/tile.hpp"
#include "runtime/backend/kmd.hpp"
#include "runtime/backend/pci.hpp"
#include "runtime/fake/chip.hpp"
#include "runtime/noc/survey.hpp"
#include "tests/support/probes.hpp"
#include "tests/support/standin.hpp"

namespace fttt::test {
namespace {

// One of everything that a program does with a card.
Result<void> use_card(const std::shared_ptr<Slot>& slot) {
  const auto card = FT_TRY(Card::open(slot));
  const NocCoord core = card->topology().core(0, 0);
  FT_TRY(card->host_memory(8192));
  FT_TRY(card->arm_cleanup(core, hw::tile::soft_reset, hw::tile::reset_all_harts));
  FT_TRY(card->aim_doorbell(core, 64));
  FT_TRY(card->ring_doorbell(1));
  FT_TRY(card->write32(core, 128, 2));
  const std::vector<std::byte> data = noise(100, card->now().time_since_epoch().count());
  for (const auto& [tile, address] :
       {std::pair{core, 256}, {card->topology().banks[1].noc0, (2 << 20) - 50}}) {
    std::vector<std::byte> back(data.size());
    FT_TRY(card->write(tile, address, data));
    FT_TRY(card->read(tile, address, back));
    CHECK(back == data);
  }
  return {};
}

void check_clean(StandIn& kernel) {
  CHECK(kernel.leaks() == "");
  for (const std::string& violation : kernel.violations()) FAIL_CHECK(violation);
}

void check_refusal(const std::shared_ptr<Slot>& slot, Errc code, std::string_view cause,
                   std::string_view remedy) {
  const Error error = error_of(Card::open(slot));
  CAPTURE(error.message);
  CHECK(error.code == code);
  CHECK(error.message.starts_with(slot->name() + ": "));
  CHECK(contains(error.message, cause));
  CHECK(contains(error.message, remedy));
}

void check_refusal(const StandInOptions& options, Errc code, std::string_view cause,
                   std::string_view remedy) {
  const auto kernel = StandIn::make(options);
  check_refusal(kernel->slot(), code, cause, remedy);
  CHECK(kernel->counts().loads + kernel->counts().stores == 0);
  check_clean(*kernel);
}

TEST_CASE("whichever system call fails, nothing leaks and the next user gets the card") {
  const StandInOptions hosts[] = {
      {}, {.large_windows = 0, .has_dma_buffers = false}, {.driver_bound = false}};
  for (const StandInOptions& options : hosts) {
    const auto kernel = StandIn::make(options);
    uint32_t failed = 0;
    for (uint64_t nth = 1;; ++nth) {
      CAPTURE(nth);
      kernel->fail_call(nth, nth % 2 == 0 ? ENOMEM : EIO);
      failed += use_card(kernel->slot()) ? 0 : 1;
      REQUIRE(kernel->leaks() == "");
      if (kernel->fail_call(0, 0)) break;
    }
    CHECK(failed >= 20);
    must(use_card(kernel->slot()));
    check_clean(*kernel);
  }
}

TEST_CASE("the stand-in holds a write back until it is fenced and read back") {
  const auto kernel = StandIn::make();
  const auto card = must(Card::open(kernel->slot()));
  const NocCoord bank = card->topology().banks[0].noc0;
  const uint32_t word = 7;
  must(card->write32(bank, 0, 1));
  must(card->write_unsettled(bank, 0, std::as_bytes(std::span{&word, 1})));
  must(card->idle(card->now()));
  CHECK(must(card->read32(bank, 0)) == 1);
  // The thread that settles need not be the one that wrote.
  std::thread{[&] { CHECK(card->settle().has_value()); }}.join();
  CHECK(must(card->read32(bank, 0)) == 7);
}

TEST_CASE("an observer sees whether the card has an owner, and stands in nobody's way") {
  for (const bool driver_bound : {true, false}) {
    const auto kernel = StandIn::make({.driver_bound = driver_bound});
    const auto observer = must(Card::open(kernel->slot(), Access::observer));
    CHECK_FALSE(must(observer->has_other_owner()));
    auto owner = must(Card::open(kernel->slot()));
    CHECK(must(observer->has_other_owner()));
    CHECK_FALSE(must(owner->has_other_owner()));
    owner.reset();
    CHECK_FALSE(must(observer->has_other_owner()));
  }
}

TEST_CASE("closing a card lands what was not settled") {
  const auto kernel = StandIn::make();
  auto card = must(Card::open(kernel->slot()));
  const NocCoord bank = card->topology().banks[0].noc0;
  must(card->write_unsettled(bank, 0, noise(64, 1)));
  card.reset();
  CHECK(read_bytes(*must(Card::open(kernel->slot())), bank, 0, 64) == noise(64, 1));
}

TEST_CASE("a bank gets a 4 GiB window while the host has one, and a 2 MiB one otherwise") {
  for (const bool driver_bound : {true, false}) {
    for (const uint32_t large_windows : {8, 3, 0}) {
      const auto kernel = StandIn::make({.driver_bound = driver_bound, .large_windows = large_windows});
      auto card = must(Card::open(kernel->slot()));
      for (const Bank& bank : card->topology().banks) {
        for (const uint64_t gib : {0, 1, 3}) must(card->write_unsettled(bank.noc0, gib << 30, noise(8, gib)));
      }
      must(card->settle());
      CHECK(card->counters().aims == large_windows + 3 * (8 - large_windows));
      for (const Bank& bank : card->topology().banks)
        CHECK(read_bytes(*card, bank.noc0, 1 << 30, 8) == noise(8, 1));
      card.reset();
      check_clean(*kernel);
    }
  }
}

TEST_CASE("when other programs hold every window, the message says so") {
  const auto kernel = StandIn::make();
  std::vector<std::unique_ptr<Card>> observers(201);
  for (auto& observer : observers) observer = must(Card::open(kernel->slot(), Access::observer));
  check_refusal(kernel->slot(), Errc::busy, "windows", "close other programs");
}

TEST_CASE("host memory needs neither an IOMMU nor huge pages, and otherwise one warning says why not") {
  struct Case {
    StandInOptions host;
    size_t bytes;
    const char* warning;
  };
  const Case cases[] = {{{}, 3 << 19, nullptr},
                        {{.iommu = false}, 3 << 19, nullptr},
                        {{.has_dma_buffers = false}, 3 << 19, nullptr},
                        {{.iommu = false}, 5 << 20, "turn the IOMMU on"},
                        {{.iommu = false, .has_dma_buffers = false}, 3 << 19, "turn the IOMMU on"},
                        {{.first_bus_address = 0xFFFF'FFFF'F000'0000}, 4096, "cannot reach bus address"},
                        {{.driver_bound = false}, 4096, "use tt-kmd"}};
  for (const Case& each : cases) {
    const CaughtWarnings warnings;
    const auto kernel = StandIn::make(each.host);
    auto card = must(Card::open(kernel->slot()));
    for (int round = 0; round < 2; ++round) {
      CHECK(must(card->host_memory(each.bytes)).has_value() == (each.warning == nullptr));
    }
    REQUIRE(warnings.lines.size() == (each.warning != nullptr ? 1 : 0));
    if (each.warning != nullptr) CHECK_MESSAGE(contains(warnings.lines[0], each.warning), warnings.lines[0]);
    card->abandon();
    CHECK(Card::open(kernel->slot()).has_value());
    card.reset();
    check_clean(*kernel);
  }
}

TEST_CASE("an owner gets the full clock, and an observer only keeps the card awake") {
  const auto kernel = StandIn::make({.powers_down = true});
  for (int round = 0; round < 2; ++round) {
    auto observer = must(Card::open(kernel->slot(), Access::observer));
    CHECK(kernel->power_flags() == 0xE);
    auto owner = must(Card::open(kernel->slot()));
    CHECK(kernel->power_flags() == 0xF);
    must(owner->write32(owner->topology().banks[0].noc0, 0, 1));
    owner.reset();
    CHECK(kernel->power_flags() == 0xE);
    observer.reset();
    CHECK(kernel->power_flags() == 0);
  }
  check_clean(*kernel);
}

constexpr uint64_t telemetry_period_cycles = 135'000'000;

TEST_CASE("with no driver, we raise the clock ourselves, and an observer does not lower it") {
  const auto kernel = StandIn::make({.driver_bound = false});
  const auto clock_mhz = [&] { return must(survey(kernel->slot())).topology.clock_mhz; };
  auto owner = must(Card::open(kernel->slot()));
  CHECK(clock_mhz() == 1350);
  owner.reset();
  must(kernel->fake_chip()->pass_time(telemetry_period_cycles));
  CHECK(clock_mhz() == 800);
}

TEST_CASE("an owner records the full clock, though telemetry shows it up to 100 ms late") {
  for (const bool driver_bound : {true, false}) {
    const auto kernel =
        StandIn::make({.chip = "fake:power-down=on", .driver_bound = driver_bound, .powers_down = true});
    for (uint64_t round = 0; round < 3; ++round) {
      CHECK(must(Card::open(kernel->slot(), Access::observer))->topology().clock_mhz == 800);
      const Instant start = kernel->now();
      CHECK(must(Card::open(kernel->slot()))->topology().clock_mhz == 1350);
      CHECK(kernel->now() - start > std::chrono::milliseconds{10});
      CHECK(kernel->now() - start < std::chrono::milliseconds{120});
      must(kernel->fake_chip()->pass_time(telemetry_period_cycles * 5 / 4));
    }
    check_clean(*kernel);
  }
}

TEST_CASE("the last close resets every hart, and each power message writes to L1") {
  const auto kernel = StandIn::make({.powers_down = true});
  constexpr NocCoord core{1, 2};
  constexpr uint32_t soft_reset = 0xFFB1'21B0, jump_to_self = 0x6F;
  auto card = must(Card::open(kernel->slot()));
  must(card->write32(core, 0, jump_to_self));
  must(card->write32(core, 0x10, 77));
  must(card->write32(core, soft_reset, 0x47000));
  must(survey(kernel->slot()));
  CHECK(must(card->read32(core, 0x10)) == 0);
  CHECK(must(card->read32(core, soft_reset)) == 0x47000);
  card.reset();
  card = must(Card::open(kernel->slot()));
  CHECK(must(card->read32(core, soft_reset)) == 0x47800);
  CHECK(must(card->read32(core, 0)) == jump_to_self);
}

TEST_CASE("firmware that refuses the power request costs a warning") {
  const CaughtWarnings warnings;
  must(use_card(StandIn::make({.refuses_power = true})->slot()));
  REQUIRE(warnings.lines.size() == 1);
  CHECK(contains(warnings.lines[0], "tt-flash"));
}

TEST_CASE("a card that cannot be used gives its cause and a remedy, and is not touched") {
  check_refusal({.device_id = 0x401E}, Errc::unsupported, "Wormhole", "choose another");
  check_refusal({.driver_bound = false, .device_id = 0x401E}, Errc::unsupported, "Wormhole",
                "choose another");
  check_refusal({.driver_version = {2, 6, 9}}, Errc::unsupported, "tt-kmd 2.6.9", "install 2.7");
  check_refusal({.driver_version = {1, 34, 0}}, Errc::unsupported, "tt-kmd 1.x", "install 2.7");
  check_refusal({.open_errno = EACCES}, Errc::permission, "/dev/tenstorrent/0", "udev rule");
  check_refusal({.driver_bound = false, .open_errno = EACCES}, Errc::permission, "resource0", "run as root");
  check_refusal({.open_errno = EAGAIN}, Errc::busy, "busy", "wait");
  CHECK(Card::open(StandIn::make({.driver_version = {3, 0, 0}})->slot()).has_value());

  const auto bound = StandIn::make();
  check_refusal(must(pci_slot(bound, StandIn::pci_address)), Errc::busy, "tenstorrent is bound", "unbind");
  check_refusal(must(pci_slot(bound, "0000:02:00.0")), Errc::no_device, "no such PCI device", "ft-info");
  check_refusal(kmd_slot(bound, 3), Errc::no_device, "/dev/tenstorrent/3", "card:0");
  check_refusal(kmd_slot(StandIn::make({.driver_bound = false}), 0), Errc::no_device, "modprobe",
                "pci:0000:c1:00.0");
}

TEST_CASE("a card that reads all ones is lost, and its handle makes no further access") {
  const std::function<Result<void>(Card&, NocCoord)> first_uses[] = {
      [](Card& card, NocCoord bank) { return card.write32(bank, 0, 1); },
      [](Card& card, NocCoord bank) { return card.write(bank, 0, noise(100, 1)); },
      [](Card& card, NocCoord bank) {
        std::vector<std::byte> much(1 << 20);
        return card.read(bank, 0, much);
      },
      [](Card& card, NocCoord /*bank*/) { return card.check_alive(); }};
  for (const bool driver_bound : {true, false}) {
    for (const auto& first_use : first_uses) {
      const auto kernel = StandIn::make({.driver_bound = driver_bound});
      auto card = must(Card::open(kernel->slot()));
      const NocCoord core = card->topology().core(0, 0);
      const NocCoord bank = card->topology().banks[0].noc0;
      must(card->aim_doorbell(core, 0));
      must(card->arm_cleanup(core, 0, 1));
      kernel->fake_chip()->lose_card();

      const Error lost = error_of(first_use(*card, bank));
      CHECK(lost.code == Errc::no_device);
      CHECK(contains(lost.message, "all ones"));
      CHECK(card->counters().bar_bytes_read <= 64);
      const StandIn::Counts before = kernel->counts();
      for (const auto& use : first_uses) CHECK(error_of(use(*card, bank)).message == lost.message);
      CHECK(error_of(card->ring_doorbell(1)).message == lost.message);
      CHECK(error_of(card->idle(card->now())).message == lost.message);
      card.reset();
      CHECK(kernel->counts().loads == before.loads);
      CHECK(kernel->counts().stores == before.stores);

      check_refusal(kernel->slot(), Errc::no_device, "all ones", "tt-smi -r");
      check_clean(*kernel);
    }
  }
}

TEST_CASE("once the driver tells of a reset by somebody else, no revoked mapping is touched") {
  const auto kernel = StandIn::make();
  auto card = must(Card::open(kernel->slot()));
  const NocCoord core = card->topology().core(0, 0);
  must(card->aim_doorbell(core, 0));
  must(card->read32(core, 0));
  kernel->reset_by_another_process();
  const Error error = error_of(card->read32(card->topology().core(1, 1), 0));
  CHECK(error.code == Errc::no_device);
  CHECK(contains(error.message, "was reset"));
  CHECK(error_of(card->ring_doorbell(1)).code == Errc::no_device);
  card.reset();
  must(use_card(kernel->slot()));
  check_clean(*kernel);
}

TEST_CASE("a survey reads the link from sysfs, and finds busy cores beside their owner") {
  const auto kernel = StandIn::make({.driver_version = {2, 10, 1}});
  const auto owner = must(Card::open(kernel->slot()));
  constexpr uint32_t jump_to_self = 0x6F;
  must(owner->write32({3, 5}, 0, jump_to_self));
  must(owner->write32({3, 5}, hw::tile::soft_reset, 0x4'7000));

  const std::vector<SurveyedCard> cards = survey_host(kernel);
  REQUIRE(cards.size() == 1);
  CHECK(cards[0].spec == "card:0");
  const Survey found = must(cards[0].survey);
  CHECK(found.link.driver == "tt-kmd 2.10.1");
  CHECK(found.link.pci_address == "0000:c1:00.0");
  CHECK(found.link.speed == "32.0 GT/s");
  CHECK(found.link.lanes == 16);
  CHECK(found.link.numa_node == 1U);
  CHECK(found.link.iommu == "on");
  CHECK(found.busy_cores == std::vector<NocCoord>{{3, 5}});
  CHECK(found.problems.empty());
}

TEST_CASE("a survey lists what is wrong, and does not wake a card that has no driver") {
  const auto poor =
      StandIn::make({.chip = "fake:untrained-bank=2", .iommu = false, .large_windows = 0, .lanes = 1});
  const Survey found = must(survey(poor->slot()));
  CHECK(found.link.iommu == "off");
  REQUIRE(found.problems.size() == 3);
  CHECK(contains(found.problems[0], "bank 2"));
  CHECK(contains(found.problems[1], "x1 but"));
  CHECK(contains(found.problems[2], "BAR4"));

  const auto unbound = StandIn::make({.driver_bound = false});
  const std::vector<SurveyedCard> cards = survey_host(unbound);
  REQUIRE(cards.size() == 1);
  CHECK(cards[0].spec == "pci:0000:c1:00.0");
  CHECK(contains(error_of(cards[0].survey).message, "modprobe"));
  CHECK(unbound->counts().loads == 0);
}

}  // namespace
}  // namespace fttt::test
