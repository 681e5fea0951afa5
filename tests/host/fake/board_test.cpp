// Specs, boards, memory, the state file and the scheduler.
#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <set>

#include "runtime/fake/scheduler.hpp"
#include "tests/host/fake/rig.hpp"

namespace fttt::test {
namespace {

constexpr NocCoord some_bank{17, 14};

size_t distinct_bytes(const std::vector<std::byte>& bytes) {
  return std::set(bytes.begin(), bytes.end()).size();
}

}  // namespace

TEST_CASE("a bad spec is refused with the option and the remedy") {
  const std::map<std::string, std::string> causes = {
      {"fake:board=p300", "p150a-140"},
      {"fake:seed=-1", "whole number"},
      {"fake:seed", "whole number"},
      {"fake:seed=18446744073709551616", "below 2^64"},
      {"fake:seed=1,seed=2", "twice"},
      {"fake:harvest=8", "1 to 7 and 10 to 16"},
      {"fake:harvest=3+", "joined by +"},
      {"fake:harvest=1+2+3+4+5+6+7+10+11+12+13+14+15+16", "at least one"},
      {"fake:missing-bank=8", "0 to 7"},
      {"fake:state=", "name a file"},
      {"fake:allow=dead-tile", "multicast-overlap"},
      {"fake:power-down=1", "on or off"},
      {"fake:colour=\x1b[2J", "the options are"},
      {"faker", "neither"}};
  for (const auto& [spec, cause] : causes) {
    const Error error = error_of(fake::parse_spec(spec));
    INFO(error.message);
    CHECK(error.code == Errc::invalid);
    CHECK(contains(error.message, cause));
    CHECK_FALSE(contains(error.message, "\x1b"));
  }
}

TEST_CASE("each board has its cores and banks") {
  const auto shape = [](const std::string& spec) {
    const std::unique_ptr<Card> card = open_card(spec);
    const Topology& topology = card->topology();
    return fmt::format("{} {} {}", topology.board, topology.core_count(), topology.banks.size());
  };
  CHECK(shape("fake") == "p150a 120 8");
  CHECK(shape("fake:board=p100a") == "p100a 120 7");
  CHECK(shape("fake:board=p150a-140") == "p150a 140 8");
  CHECK(shape("fake:harvest=none,untrained-bank=5") == "p150a 140 7");
  CHECK(shape("fake:harvest=1+7+16,missing-bank=0,untrained-bank=1") == "p150a 110 6");
}

TEST_CASE("working columns close ranks, and each core knows its place on both NoCs") {
  ChipRig rig{"fake:harvest=2+10"};
  const std::map<uint16_t, uint32_t> mesh_x_of = {{1, 1}, {2, 3}, {6, 7}, {7, 11}, {10, 12}, {14, 16}};
  for (const auto& [x, mesh_x] : mesh_x_of) {
    CHECK(rig.word(0xFFB2'0044, {x, 5}) == mesh_x + 5 * 64);
    CHECK(rig.word(0xFFB3'0044, {x, 5}) == 16 - mesh_x + 6 * 64);
    CHECK(rig.word(0xFFB3'0148, {x, 5}) == x + 5 * 64);
  }
}

TEST_CASE("L1 and DRAM start as garbage that depends on the seed") {
  for (const NocCoord tile : {first_core, some_bank}) {
    const auto start = [&](const std::string& spec) {
      return read_bytes(*open_card(spec), tile, 0x2'0000, 4096);
    };
    CHECK(distinct_bytes(start("fake")) > 250);
    CHECK(start("fake") == start("fake"));
    CHECK(start("fake") != start("fake:seed=1"));
  }
}

TEST_CASE("DRAM behaves like an array, in memory and in a file") {
  constexpr uint32_t base = (2 << 20) - 300'000;  // Across the end of a chunk.
  const Scratch scratch;
  for (const std::string& spec : {std::string{"fake"}, "fake:state=" + scratch / "dram"}) {
    ChipRig rig{spec};
    const std::vector<std::byte> next_bank = read_bytes(rig.card(), {17, 15}, base, 600'000);
    std::vector<std::byte> model = read_bytes(rig.card(), some_bank, base, 600'000);
    std::mt19937 random{7};
    for (uint32_t turn = 0; turn < 40; ++turn) {
      const std::vector<std::byte> data = noise(1 + random() % (turn % 8 == 0 ? 300'000 : 100), turn);
      const size_t offset = random() % (model.size() - data.size());
      must(rig.card().write(some_bank, base + offset, data));
      std::copy(data.begin(), data.end(), &model[offset]);
    }
    must(rig.chip().corrupt_dram(17, 12, base + 5, 70'000));
    for (size_t index = 5; index < 70'005; ++index) model[index] = ~model[index];
    CHECK(read_bytes(rig.card(), some_bank, base, model.size()) == model);
    CHECK(read_bytes(rig.card(), {17, 15}, base, model.size()) == next_bank);
  }
}

TEST_CASE("a state file keeps DRAM, sparsely, until it is powered down") {
  constexpr uint64_t top = 0xFF00'0000 - 5000;
  const Scratch scratch;
  const std::string spec = "fake:state=" + scratch / "dram";
  const std::vector<std::byte> data = noise(5000, 1);
  {
    const std::unique_ptr<Card> owner = open_card(spec);
    must(owner->write(some_bank, top, data));
    CHECK(error_of(Card::open(spec)).code == Errc::busy);
    CHECK(error_of(Card::open(spec + ",power-down=on", Access::observer)).code == Errc::busy);
    CHECK(read_bytes(*open_card(spec, Access::observer), some_bank, top, data.size()) == data);
  }
  struct stat status {};
  REQUIRE(stat((scratch / "dram").c_str(), &status) == 0);
  CHECK(status.st_blocks * 512 < 1 << 20);
  CHECK(read_bytes(*open_card(spec + ",seed=9"), some_bank, top, data.size()) == data);

  const std::vector<std::byte> lost =
      read_bytes(*open_card(spec + ",power-down=on"), some_bank, top, data.size());
  CHECK(lost != data);
  CHECK(distinct_bytes(lost) > 250);
  CHECK(read_bytes(*open_card(spec), some_bank, top, data.size()) == lost);
}

TEST_CASE("a state file is laid out as the manual says") {
  // The first word of garbage for seed 0 is SplitMix64's first output, 0xE220A8397B1DCDAF.
  const Scratch scratch;
  ChipRig{"fake:state=" + scratch / "dram"}.set(0, 0x7B1D'CDAF ^ 0x6463'6261, some_bank);
  const std::string file = read_text(scratch / "dram");
  CHECK(file.substr(0, 24) == std::string{"FTTTDRAM\1"} + std::string(15, '\0'));
  CHECK(file.substr(2 << 20) == "abcd");
}

TEST_CASE("a file that is not a state file of this version is refused and left alone") {
  const Scratch scratch;
  const std::map<std::string, std::string> causes = {{"notes", "not a fake chip's state file"},
                                                     {std::string(100, 'x'), "not a fake chip's state file"},
                                                     {"FTTTDRAM\2" + std::string(15, '\0'), "version 2"}};
  for (const auto& [contents, cause] : causes) {
    write_text(scratch / "file", contents);
    CHECK(contains(error_of(Card::open("fake:power-down=on,state=" + scratch / "file")).message, cause));
    CHECK(read_text(scratch / "file") == contents);
  }
  CHECK(contains(error_of(Card::open("fake:state=/dev/null")).message, "not a regular file"));
  CHECK(contains(error_of(Card::open("fake:state=" + scratch / "absent/file")).message, "absent/file"));
}

TEST_CASE("the scheduler runs events in the order of their cycles, near and far") {
  struct Log {
    fake::Scheduler scheduler;
    std::mt19937 random{3};
    std::vector<uint64_t> due, ran;

    void add() {
      const uint64_t cycle = scheduler.now() + random() % (uint64_t{1} << random() % 18);
      due.push_back(cycle);
      scheduler.at(cycle, [this] {
        ran.push_back(scheduler.now());
        if (due.size() < 20'000) add();
      });
    }
  };
  for (const int at_once : {1, 3, 200}) {
    const auto log = std::make_unique<Log>();
    for (int count = 0; count < at_once; ++count) log->add();
    while (!log->scheduler.empty()) log->scheduler.run_until(log->scheduler.now() + log->random() % 9000);
    std::sort(log->due.begin(), log->due.end());
    CHECK(log->ran == log->due);
  }
}

}  // namespace fttt::test
