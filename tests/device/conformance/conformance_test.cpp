// What every back end promises. It runs on device_spec(); the default run adds the stand-in kernel.
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <set>
#include <thread>

#include "tests/device/conformance/spare_core.hpp"

namespace fttt::test {
namespace {

constexpr uint64_t two_mib = 2 << 20;

std::vector<std::string> specs_under_test() {
  if (device_spec() != "fake") return {device_spec()};
  return {"fake", "fake:board=p100a,seed=3,host-memory=off", "standin", "standin-pci"};
}

template <class Body>
void on_each_card(Body body) {
  for (const std::string& spec : specs_under_test()) {
    CAPTURE(spec);
    std::unique_ptr<Card> card = open_card(spec);
    body(card);
  }
}

void park(Card& card, NocCoord core) {
  must(card.write32(core, hw::tile::soft_reset, hw::tile::reset_all_harts));
}

TEST_CASE("every core that the topology lists answers to its own name") {
  on_each_card([](auto& card) {
    REQUIRE(card->topology().core_count() >= 100);
    for (const NocCoord core : card->topology().cores()) {
      const uint32_t id = must(card->read32(core, hw::niu::base(0) + hw::niu::translated_node_id));
      CHECK((id & 0xFFF) == core.x + 64U * core.y);
      const uint32_t place = must(card->read32(core, hw::niu::base(0) + hw::niu::physical_node_id));
      const MeshCoord mesh = card->topology().mesh_of(core).value();
      CHECK((place & 0xFFF) == mesh.x + 64U * mesh.y);
    }
  });
}

TEST_CASE("banks are separate memories, from their first byte to their last") {
  on_each_card([](auto& card) {
    const Topology& topology = card->topology();
    for (const uint64_t address : {uint64_t{0}, uint64_t{1} << 31, uint64_t{topology.bank_bytes} - 256}) {
      for (const Bank& bank : topology.banks) {
        must(card->write_unsettled(bank.noc0, address, noise(256, address + bank.physical)));
      }
      must(card->settle());
      for (const Bank& bank : topology.banks) {
        CHECK(must(card->read32(bank.noc0, address + 252)) != 0);
        CHECK(read_bytes(*card, bank.noc0, address, 256) == noise(256, address + bank.physical));
      }
    }
  });
}

TEST_CASE("a transfer of any length and alignment changes its own bytes and no others") {
  on_each_card([](auto& card) {
    constexpr size_t area = 512;
    const std::pair<NocCoord, uint64_t> places[] = {
        {spare_core(*card), hw::tile::l1_bytes - area},
        {card->topology().banks.back().noc0, 3 * two_mib - area / 2}};
    std::mt19937 random{7};
    for (const auto& [tile, base] : places) {
      std::vector<std::byte> expected = noise(area, 1);
      must(card->write(tile, base, expected));
      for (int round = 0; round < 60; ++round) {
        const size_t offset = random() % area;
        const std::vector<std::byte> data = noise(1 + random() % (area - offset), random());
        must(card->write(tile, base + offset, data));
        std::copy(data.begin(), data.end(), expected.data() + offset);
        REQUIRE(read_bytes(*card, tile, base + offset, data.size()) == data);
        REQUIRE(read_bytes(*card, tile, base, area) == expected);
      }
    }
  });
}

TEST_CASE("what write() wrote has arrived when another window looks") {
  on_each_card([](auto& card) {
    for (const NocCoord tile : {spare_core(*card), card->topology().banks[0].noc0}) {
      for (uint32_t round = 1; round <= 4; ++round) {
        const std::vector<uint32_t> words(300, 0x0101'0101 * round);
        must(card->write(tile, 0x1'0000, std::as_bytes(std::span{words})));
        CHECK(must(card->read32(tile, 0x1'0000)) == words.front());
        CHECK(must(card->read32(tile, 0x1'0000 + 4 * 299)) == words.back());
      }
    }
  });
}

TEST_CASE("all ones is data while the card is alive") {
  on_each_card([](auto& card) {
    const NocCoord bank = card->topology().banks[0].noc0;
    const std::vector<std::byte> ones(200, std::byte{0xFF});
    must(card->write(bank, 64, ones));
    CHECK(read_bytes(*card, bank, 64, ones.size()) == ones);
    CHECK(must(card->read32(bank, 64)) == 0xFFFF'FFFF);
  });
}

TEST_CASE("a wrong coordinate, range or length is refused with the card untouched") {
  on_each_card([](auto& card) {
    const Topology& topology = card->topology();
    const NocCoord core = topology.core(0, 0);
    const NocCoord bank = topology.banks[0].noc0;
    std::vector<std::byte> data(16);
    const auto refused = [&](NocCoord tile, uint64_t address, std::span<std::byte> bytes) {
      return error_of(card->read(tile, address, bytes)).code == Errc::invalid &&
             error_of(card->write(tile, address, bytes)).code == Errc::invalid;
    };
    const CardCounters before = card->counters();

    std::set<NocCoord> known;
    for (const NocCoord each : topology.cores()) known.insert(each);
    for (const Bank& each : topology.banks) known.insert(each.noc0);
    for (uint16_t x = 0; x < 70; ++x) {
      for (uint16_t y = 0; y < 70; ++y) {
        if (known.contains({x, y})) continue;
        REQUIRE((refused({x, y}, 0, data) && !card->read32({x, y}, 0) && !card->write32({x, y}, 0, 0) &&
                 !card->aim_doorbell({x, y}, 0) && !card->arm_cleanup({x, y}, 0, 0)));
      }
    }
    CHECK(refused(core, 0, {}));
    CHECK(refused(core, hw::tile::l1_bytes - 15, data));
    CHECK(refused(core, hw::tile::soft_reset, data));
    CHECK(refused(bank, topology.bank_bytes - 15, data));
    CHECK(refused(bank, ~uint64_t{0} - 7, data));
    CHECK(error_of(card->read32(core, 2)).code == Errc::invalid);
    CHECK(error_of(card->read32(core, hw::tile::l1_bytes)).code == Errc::invalid);
    CHECK(error_of(card->write32(bank, hw::tile::soft_reset, 0)).code == Errc::invalid);
    CHECK(error_of(card->ring_doorbell(1)).code == Errc::invalid);

    const CardCounters after = card->counters();
    CHECK(after.aims == before.aims);
    CHECK(after.bar_bytes_read == before.bar_bytes_read);
    CHECK(after.bar_bytes_written == before.bar_bytes_written);
  });
}

TEST_CASE("an upload costs one aim and one read-back for each window that it crosses") {
  on_each_card([](auto& card) {
    const std::vector<std::byte> piece = noise(4096, 5);
    const uint64_t banks = card->topology().banks.size();
    for (uint64_t address = two_mib - 4 * piece.size(); address < two_mib + 4 * piece.size();
         address += piece.size()) {
      for (const Bank& bank : card->topology().banks) must(card->write_unsettled(bank.noc0, address, piece));
    }
    must(card->settle());
    const CardCounters counters = card->counters();
    CHECK(counters.bar_bytes_written == banks * 8 * piece.size());
    CHECK(counters.aims <= 2 * banks);
    CHECK(counters.read_backs == counters.aims);
    CHECK(counters.bar_bytes_read == 4 * counters.read_backs);
  });
}

void check_round_trip(Card& card, const HostMemory& host) {
  constexpr uint32_t doorbell = 0x9000, buffer = 0xA000, bytes = 1024;
  const NocCoord core = spare_core(card);
  const NocCoord pcie = card.topology().pcie;
  const size_t last = host.bytes.size() - bytes;
  TinyProgram program;
  program.wait_until_set(doorbell);
  program.transfer(hw::niu::ctrl::read, {pcie, host.noc_address}, {core, buffer}, bytes);
  program.transfer(hw::niu::ctrl::write, {core, buffer}, {pcie, host.noc_address + last}, bytes);
  program.transfer(hw::niu::ctrl::write, {core, doorbell}, {pcie, host.noc_address + bytes}, 4);
  must(card.write32(core, doorbell, 0));
  must(card.aim_doorbell(core, doorbell));
  program.start(card, core);

  const std::vector<std::byte> data = noise(bytes, getpid());
  std::copy(data.begin(), data.end(), host.bytes.begin());
  const CardCounters before = card.counters();
  must(card.ring_doorbell(77));
  const std::atomic_ref echo{*reinterpret_cast<uint32_t*>(&host.bytes[bytes])};
  wait_for(card, [&] { return echo.load() == 77; });
  CHECK(std::equal(data.begin(), data.end(), &host.bytes[last]));
  CHECK(card.counters().bar_bytes_read == before.bar_bytes_read);
  CHECK(card.counters().aims == before.aims);
  park(card, core);
}

TEST_CASE("a doorbell sends a core to fetch from host memory and write back to it") {
  on_each_card([](auto& card) {
    const CaughtWarnings warnings;
    bool lacked = false;
    // tt-kmd gives the first as a buffer of its own, and pins the second if there is an IOMMU.
    for (const size_t bytes : {3 << 19, 5 << 20}) {
      const std::optional<HostMemory> host = must(card->host_memory(bytes));
      if (card->link().iommu == "on" && card->link().driver != "none") REQUIRE(host);
      lacked = lacked || !host;
      if (!host) {
        if (device_spec() != "fake") skip_check("a device without host memory has no round trip to make");
        continue;
      }
      REQUIRE(host->bytes.size() == bytes);
      CHECK(std::memcmp(host->bytes.data(), std::vector<std::byte>(bytes).data(), bytes) == 0);
      check_round_trip(*card, *host);
    }
    CHECK(warnings.lines.size() == (lacked ? 1 : 0));
  });
}

TEST_CASE("there is one owner, who is named, and any number of observers") {
  on_each_card([](auto& card) {
    const std::shared_ptr<Slot> slot = card->slot();
    const NocCoord bank = card->topology().banks[0].noc0;
    const Error busy = error_of(Card::open(slot));
    CHECK(busy.code == Errc::busy);
    CHECK_MESSAGE(contains(busy.message, std::to_string(getpid())), busy.message);

    const auto observer = must(Card::open(slot, Access::observer));
    must(card->write32(bank, 128, 0xC0FFEE));
    CHECK(must(observer->read32(bank, 128)) == 0xC0FFEE);
    CHECK(error_of(observer->write32(bank, 128, 0)).code == Errc::permission);

    card.reset();
    CHECK(must(must(Card::open(slot))->read32(bank, 128)) == 0xC0FFEE);
  });
}

TEST_CASE("a dead owner's cleanup write stops its core, and the card is free") {
  on_each_card([](auto& card) {
    constexpr uint32_t mark = 0x9000;
    const auto observer = must(Card::open(card->slot(), Access::observer));
    const NocCoord core = spare_core(*card);
    const std::optional<HostMemory> host = must(card->host_memory(4096));
    TinyProgram program;
    program.store(mark, 1);
    must(card->write32(core, mark, 0));
    must(card->arm_cleanup(core, hw::tile::soft_reset, hw::tile::reset_all_harts));
    program.start(*card, core);
    wait_for(*card, [&] { return must(card->read32(core, mark)) == 1; });
    REQUIRE(must(observer->read32(core, hw::tile::soft_reset)) != hw::tile::reset_all_harts);

    card->abandon();
    CHECK(must(observer->read32(core, hw::tile::soft_reset)) == hw::tile::reset_all_harts);
    CHECK(error_of(card->read32(core, mark)).code == Errc::no_device);
    CHECK(error_of(card->idle(card->now())).code == Errc::no_device);
    if (host) host->bytes[0] = std::byte{1};
    CHECK(Card::open(card->slot()).has_value());
  });
}

TEST_CASE("the cleanup write is made on a plain close unless it was disarmed") {
  on_each_card([](auto& card) {
    const auto observer = must(Card::open(card->slot(), Access::observer));
    const NocCoord core = spare_core(*card);
    must(card->write32(core, 0x9000, 1));
    must(card->arm_cleanup(core, 0x9000, 2));
    must(card->disarm_cleanup());
    card.reset();
    CHECK(must(observer->read32(core, 0x9000)) == 1);

    card = must(Card::open(observer->slot()));
    must(card->arm_cleanup(core, 0x9000, 3));
    card.reset();
    CHECK(must(observer->read32(core, 0x9000)) == 3);
  });
}

TEST_CASE("time passes while the host idles") {
  on_each_card([](auto& card) {
    const Instant since = card->now();
    wait_for(*card, [&] { return card->now() - since >= std::chrono::milliseconds{5}; });
    CHECK(card->check_alive().has_value());
  });
}

TEST_CASE("threads that share a card and its windows do not disturb each other" *
          doctest::test_suite("threads")) {
  on_each_card([](auto& card) {
    std::atomic<int> wrong = 0;
    std::vector<std::jthread> threads;
    threads.reserve(4);
    for (uint32_t thread = 0; thread < 4; ++thread) {
      threads.emplace_back([&, thread] {
        const NocCoord bank = card->topology().banks[thread % 2].noc0;
        const uint64_t address = (thread + 1) * two_mib - 100;
        for (uint32_t round = 0; round < 30; ++round) {
          const std::vector<std::byte> data = noise(300, thread * 100 + round);
          std::vector<std::byte> back(data.size());
          const bool worked = card->write(bank, address, data) && card->write32(bank, address + 400, round) &&
                              card->read(bank, address, back);
          if (!worked || back != data || card->read32(bank, address + 400).value_or(~0U) != round) ++wrong;
        }
      });
    }
    threads.clear();
    CHECK(wrong == 0);
  });
}

}  // namespace
}  // namespace fttt::test
