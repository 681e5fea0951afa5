#include <set>

#include "tests/host/fake/rig.hpp"

namespace fttt::test {
namespace {

constexpr uint64_t seeds_tried = 32;

std::string seeded(uint64_t seed) { return fmt::format("fake:seed={}", seed); }

// The results of `receiver` on the second core, over many seeds but never the default.
std::set<uint32_t> outcomes_of(std::string_view sender, std::string_view receiver) {
  const Guest sending = assemble(sender), receiving = assemble(receiver);
  const std::vector<std::byte> ones(256, std::byte{1}), zeros(256);
  std::set<uint32_t> outcomes;
  for (uint64_t seed = 1; seed <= seeds_tried; ++seed) {
    ChipRig rig{seeded(seed) + ",allow=stale-cache"};
    must(rig.card().write(first_core, buffer_address, ones));
    must(rig.card().write(second_core, buffer_address, zeros));
    rig.start(receiving, second_core);
    rig.start(sending);
    must(rig.settle());
    outcomes.insert(rig.word(result_word, second_core));
  }
  return outcomes;
}

}  // namespace

TEST_CASE("correct programs move the same bytes on both NoCs, whatever the seed") {
  // DRAM to L1, on to a neighbour and a rectangle, back from there, and out to DRAM and the host.
  const Guest guest = assemble(R"(
      baseline READS; request READ, BANK, 0x1040, FIRST, BUFFER, 16384; await READS
      baseline ACKS, NOC1
      request MULTICAST, FIRST, BUFFER, (10 + 4 * 64) * 4096 + 7 + 3 * 64, BUFFER, 16384, NOC1
      request WRITE, FIRST, BUFFER + 3, SECOND, BUFFER + 3, 1000, NOC1
      await ACKS, 5, NOC1
      baseline READS, NOC1; request READ, 10 + 3 * 64, BUFFER, FIRST, 0x20000, 16384, NOC1; await READS, 1, NOC1
      baseline ACKS
      request WRITE, FIRST, 0x20000, BANK, 0x100000, 16384
      request WRITE, FIRST, 0x20000, PCIE, 0x8000, 16384
      await ACKS, 2
      baseline READS; request READ, PCIE, 0x8000, FIRST, 0x30000, 16384; await READS)");
  const std::vector<std::byte> data = noise(16384, 5);
  for (uint64_t seed = 0; seed < 8; ++seed) {
    ChipRig rig{seeded(seed)};
    std::vector<std::byte> host(data.size());
    rig.chip().attach_host_memory(0x8000, host);
    must(rig.card().write({17, 14}, 0x1040, data));
    const std::vector<std::byte> before = read_bytes(rig.card(), second_core, buffer_address, 1024);
    rig.result_of(guest);

    CHECK(host == data);
    CHECK(read_bytes(rig.card(), first_core, 0x3'0000, data.size()) == data);
    CHECK(read_bytes(rig.card(), {17, 14}, 0x10'0000, data.size()) == data);
    CHECK(read_bytes(rig.card(), {7, 4}, buffer_address, data.size()) == data);
    std::vector<std::byte> expected = before;
    std::copy_n(&data[3], 1000, &expected[3]);
    CHECK(read_bytes(rig.card(), second_core, buffer_address, 1024) == expected);

    const fake::Counters counters = rig.chip().counters();
    CHECK(counters.dram_read_bytes == data.size());
    CHECK(counters.dram_write_bytes == data.size());
    CHECK(counters.host_write_bytes == data.size());
    CHECK(counters.widest_multicast == 4);
    CHECK(rig.chip().hazards().empty());
  }
}

TEST_CASE("atomic adds from several cores each get another old value") {
  constexpr uint32_t adders = 6;
  const Guest guest = assemble(R"(
      baseline ATOMICS; get a0, NOC0 + 0x148; put NOC0 + 0x28, 3
      prepare ATOMIC, 1 + 9 * 64, BUFFER, 0, RESULT, 0x107C; sw a0, 0x14(t5); go; await ATOMICS)");
  ChipRig rig{seeded(3)};
  rig.set(buffer_address, 100, {1, 9});
  for (uint16_t x = 1; x <= adders; ++x) rig.start(guest, {x, 2});
  must(rig.settle());
  std::set<uint32_t> old_values;
  for (uint16_t x = 1; x <= adders; ++x) old_values.insert(rig.word(result_word, {x, 2}));
  CHECK(old_values == std::set<uint32_t>{100, 103, 106, 109, 112, 115});
  CHECK(rig.word(buffer_address, {1, 9}) == 118);
}

TEST_CASE("a read's data is not there until its reply is counted") {
  ChipRig rig{"fake:allow=stale-cache"};
  rig.set(buffer_address, 1);
  rig.set(buffer_address, 2, second_core);
  CHECK(rig.result_of(assemble(R"(
      baseline READS; request READ, SECOND, BUFFER, FIRST, BUFFER, 4; get a0, BUFFER
      await READS; get a1, BUFFER; slli a0, a0, 4; add a0, a0, a1; result a0)")) == 0x12);
}

TEST_CASE("on some seeds a flag overtakes its data, unless the acknowledgement is awaited") {
  constexpr std::string_view sender =
      "baseline ACKS; request WRITE, FIRST, BUFFER, SECOND, BUFFER, 256; {}\n"
      "request WRITE, FIRST, BUFFER, SECOND, FLAG, 4";
  constexpr std::string_view receiver = "await_flag; fence; get a0, BUFFER + 48; result a0";
  CHECK(outcomes_of(fmt::format(sender, "nop"), receiver) == std::set<uint32_t>{0, 0x0101'0101});
  CHECK(outcomes_of(fmt::format(sender, "await ACKS"), receiver) == std::set<uint32_t>{0x0101'0101});
}

TEST_CASE("on some seeds a packet's last bytes land before its first") {
  CHECK(outcomes_of("request WRITE, FIRST, BUFFER, SECOND, BUFFER, 256",
                    "1: fence; get a0, BUFFER + 252; beqz a0, 1b; get a0, BUFFER; result a0") ==
        std::set<uint32_t>{0, 0x0101'0101});
}

TEST_CASE("on some seeds the second of two reads is answered first") {
  CHECK(outcomes_of("", R"(
      baseline READS; request READ, FIRST, BUFFER, SECOND, BUFFER, 4; request READ, FIRST, BUFFER, SECOND, FLAG, 4
      await READS; get a0, BUFFER; result a0)") == std::set<uint32_t>{0, 0x0101'0101});
}

TEST_CASE("a transaction id tells when one of several reads has landed, on every seed") {
  CHECK(outcomes_of("", R"(
      get s0, NOC0 + 0x240 + 4 * 5
      prepare READ, FIRST, BUFFER, SECOND, BUFFER, 256; li a0, 5 << 10; sw a0, 0x18(t5); go
      1: lw t6, 0x40(t5); bnez t6, 1b
      request READ, FIRST, BUFFER, SECOND, FLAG, 4
      1: get t0, NOC0 + 0x240 + 4 * 5; bne t0, s0, 1b
      fence; get a0, BUFFER + 48; result a0)") == std::set<uint32_t>{0x0101'0101});
}

TEST_CASE("writes to the same bytes on one channel keep their order on every seed") {
  CHECK(outcomes_of("put FLAG, 7; get a0, FLAG; mv a0, a0; request WRITE, FIRST, BUFFER, SECOND, RESULT, 16\n"
                    "request WRITE, FIRST, FLAG, SECOND, RESULT, 4",
                    "") == std::set<uint32_t>{7});
}

TEST_CASE("a seed gives the same run every time, and another seed a different one") {
  const Guest guest = assemble(R"(
      baseline READS; li s0, 300; 1: request READ, BANK, 0, FIRST, BUFFER, 2048; addi s0, s0, -1; bnez s0, 1b
      await READS, 300; get a0, CLOCK; result a0)");
  const auto end_of = [&](uint64_t seed) { return ChipRig{seeded(seed)}.result_of(guest); };
  CHECK(end_of(0) == end_of(0));
  CHECK(end_of(1) == end_of(1));
  CHECK(end_of(1) != end_of(2));
  CHECK(end_of(0) < end_of(1));
}

}  // namespace fttt::test
