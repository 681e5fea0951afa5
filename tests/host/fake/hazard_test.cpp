// A deliberately bad guest program, or host, for every hazard.
#include <array>

#include "tests/host/fake/rig.hpp"

namespace fttt::test {
namespace {

// Runs a guest that must stop the chip, at its label "here".
void check_stops(std::string_view name, std::string_view source, hw::Hart hart = hw::Hart::brisc,
                 const std::string& spec = "fake") {
  INFO(source);
  const Guest guest = assemble(source);
  ChipRig rig{spec};
  rig.start(guest, first_core, hart);
  const std::string message = error_of(rig.settle()).message;
  const uint32_t pc = hw::tile::default_reset_pc[static_cast<uint32_t>(hart)] + guest.marked_pc;
  INFO(message);
  CHECK(contains(message, fmt::format(" {}: core (1, 2) {} pc {:#x}: ", name, fake::name_of(hart), pc)));
  CHECK(fake::name_of(rig.only_hazard().kind) == name);
  CHECK(error_of(rig.card().read32(first_core, 0)).code == Errc::io);
}

void check_request_stops(std::string_view name, std::string_view arguments,
                         const std::string& spec = "fake") {
  check_stops(name, fmt::format("prepare {}\nhere: go", arguments), hw::Hart::brisc, spec);
}

void check_clean(std::string_view source, hw::Hart hart = hw::Hart::brisc) {
  INFO(source);
  ChipRig rig;
  rig.start(assemble(fmt::format("{}\nput RESULT, 1", source)), first_core, hart);
  must(rig.settle());
  CHECK(rig.word(result_word) == 1);
  CHECK(rig.chip().hazards().empty());
}

std::string corners(NocCoord start, NocCoord end) {
  return std::to_string((start.x + start.y * 64) * 4096 + end.x + end.y * 64);
}

// Aims window 0 as the manual lays its register out, and reads through it.
Result<void> read_through_window(fake::Chip& chip, NocCoord tile, uint64_t offset, size_t bytes,
                                 uint32_t flags = 0) {
  const std::array<uint32_t, 3> setting = {0, static_cast<uint32_t>(tile.x << 11 | tile.y << 17), flags};
  FT_TRY(chip.write_bar(0, 0x1FC0'0000, std::as_bytes(std::span{setting})));
  std::vector<std::byte> data(bytes);
  return chip.read_bar(0, offset, data);
}

}  // namespace

TEST_CASE("what is not modelled, or not an instruction, stops the chip") {
  check_stops("illegal-instruction", "nop; here: wfi");
  check_stops("illegal-instruction", "here: fence.i");
  check_stops("illegal-instruction", "here: fence r, r");
  check_stops("illegal-instruction", "here: csrr a0, mcycle");
  check_stops("illegal-instruction", "here: .word 0x08000000", hw::Hart::ncrisc);
  check_stops("unmodelled", "li a0, 0xFFB13138; here: lw a0, 0(a0)");
  check_stops("unmodelled", "li a0, LOCAL + 4096; here: sw a0, 0(a0)", hw::Hart::trisc2);
  check_request_stops("unmodelled", "WRITE + 0x40, FIRST, BUFFER, SECOND, BUFFER, 16");
}

TEST_CASE("bad-address") {
  check_stops("bad-address", "li a0, BUFFER; here: lw a0, 2(a0)");
  check_stops("bad-address", "li a0, NOC0; here: sb a0, 0(a0)");
  check_stops("bad-address", "li a0, 0x180000; jr a0; .equ here, start + 0x180000");
  check_request_stops("bad-address", "WRITE, FIRST, BUFFER, 8 + 5 * 64, BUFFER, 16");
  check_request_stops("bad-address", "WRITE, FIRST, BUFFER, SECOND, 0x17FFF0, 32");
  check_request_stops("bad-address", "WRITE, FIRST, BUFFER, SECOND, RESET, 16");
  check_request_stops("bad-address", "READ, BANK, 0xFEFFFFC0, FIRST, BUFFER, 128");
}

TEST_CASE("dead-tile") {
  check_request_stops("dead-tile", "WRITE, FIRST, BUFFER, 15 + 2 * 64, BUFFER, 16");
  check_request_stops("dead-tile", "READ, 18 + 21 * 64, 0, FIRST, BUFFER, 64", "fake:board=p100a");
  check_request_stops("dead-tile", "READ, BANK, 0, FIRST, BUFFER, 64", "fake:untrained-bank=0");
  check_request_stops("dead-tile", "MULTICAST, FIRST, BUFFER, " + corners({14, 2}, {15, 2}) + ", BUFFER, 16");
}

TEST_CASE("requests that break the NoC's rules") {
  check_request_stops("misaligned-transfer", "READ, BANK, 0x1020, FIRST, BUFFER, 64");
  check_request_stops("misaligned-transfer", "WRITE, FIRST, BUFFER, SECOND, BUFFER + 4, 4");
  check_clean(
      "request READ, BANK, 0x1020, FIRST, BUFFER + 0x20, 64; request WRITE, FIRST, 0x10, BANK, 0, 16");
  check_request_stops("empty-transfer", "READ, BANK, 0, FIRST, BUFFER, 0");
  check_request_stops("empty-transfer",
                      "MULTICAST, FIRST, BUFFER, " + corners({1, 2}, {1, 2}) + ", BUFFER, 16");
  check_request_stops("inline-write", "WRITE + 8, SECOND, BUFFER, FIRST, 0, 15");
  check_request_stops("bad-request", "READ, BANK, 0, FIRST, BUFFER, 16384 + 64");
  check_request_stops("bad-request", "READ, BANK, 0, SECOND, BUFFER, 64");
  check_request_stops("bad-request", "ATOMIC, BANK, 0, FIRST, BUFFER, 0x107C");
  check_request_stops("bad-request",
                      "MULTICAST - 0x6000, FIRST, BUFFER, " + corners({2, 2}, {3, 2}) + ", 0, 16");
  check_request_stops("bad-request",
                      "MULTICAST, FIRST, BUFFER, " + corners({2, 2}, {3, 2}) + ", 0, 16, NOC1");
}

TEST_CASE("initiator-busy") {
  constexpr std::string_view sent = "baseline READS; prepare READ, BANK, 0, FIRST, BUFFER, 64; go\n";
  check_stops("initiator-busy", fmt::format("{} here: sw zero, 0(t5)", sent));
  check_clean(fmt::format("{} await READS; put NOC0, 0", sent));
}

TEST_CASE("forbidden-reset") {
  check_stops("forbidden-reset", "li a0, RESET; li a1, 0x47400; here: sw a1, 0(a0)");
}

TEST_CASE("dram-port-shared") {
  constexpr std::string_view first = "request READ, BANK, 0, FIRST, BUFFER, 64\n";
  check_stops("dram-port-shared",
              fmt::format("{} prepare READ, BANK, 0, FIRST, 0x20000, 64, NOC1; here: go", first));
  check_clean(fmt::format("{} request READ, BANK - 64, 0, FIRST, 0x20000, 64, NOC1", first));

  ChipRig rig;
  rig.start(assemble("request READ, BANK, 0, FIRST, BUFFER, 64, NOC1"));
  CHECK(contains(error_of(rig.card().read32({17, 14}, 0)).message, "dram-port-shared: the host"));
}

TEST_CASE("store-overtaken") {
  constexpr std::string_view frame =
      "prepare WRITE, FIRST, BUFFER, SECOND, BUFFER, 64; li a0, BUFFER; sw a0, 32(a0); {}; here: go";
  for (const char* careless : {"nop", "fence", "lw a1, 32(a0)", "lw a1, 48(a0); mv a1, a1"}) {
    check_stops("store-overtaken", fmt::format(frame, careless));
  }
  for (const char* careful :
       {"lw a1, 32(a0); mv a1, a1", "lw a1, 32(a0); fence", "fence; lw a1, 0(a0); mv a1, a1"}) {
    check_clean(fmt::format(frame, careful));
  }

  constexpr std::string_view pushed = "put PUSH, 0x02000000; li a0, DRAIN; li a2, FLAG; ";
  check_stops("store-overtaken", fmt::format("{} here: lw a1, 0(a0); mv a1, a1", pushed), hw::Hart::trisc0);
  check_stops("store-overtaken", fmt::format("{} sw zero, 0(a0); here: lw a1, 0(a0); sw a2, 0(a2)", pushed),
              hw::Hart::trisc0);
  check_clean(fmt::format("{} sw zero, 0(a0); lw a1, 0(a0); mv a1, a1; sw a2, 0(a2)", pushed),
              hw::Hart::trisc0);
}

TEST_CASE("source-rewritten") {
  constexpr std::string_view frame =
      "baseline ACKS; prepare WRITE, FIRST, BUFFER, SECOND, BUFFER, 256; here: go; {}; put BUFFER + 128, 7";
  check_stops("source-rewritten", fmt::format(frame, "lw t6, 0x40(t5)"));
  check_clean(fmt::format(frame, "await ACKS"));
}

TEST_CASE("data-in-flight") {
  constexpr std::string_view frame =
      "baseline READS; request READ, BANK, 0, FIRST, BUFFER, 256; {}\n"
      "prepare WRITE, FIRST, BUFFER + 64, SECOND, BUFFER, 16, NOC1; here: go";
  check_stops("data-in-flight", fmt::format(frame, "nop"));
  check_clean(fmt::format(frame, "await READS"));
}

TEST_CASE("stale-cache") {
  const Guest guest = assemble("li a0, FLAG; here: lw a1, 0(a0); beqz a1, here");
  ChipRig rig;
  rig.start(guest);
  must(rig.settle());
  CHECK_FALSE(rig.card().write32(first_core, flag_word, 3).has_value());
  CHECK(to_string(rig.only_hazard()) ==
        fmt::format(
            "stale-cache: core (1, 2) brisc pc {:#x}: polls 0x4010 with no fence, and keeps seeing 0x0 where "
            "L1 holds 0x3",
            guest.marked_pc));
}

TEST_CASE("stale-cache, after a read") {
  constexpr std::string_view frame =
      "baseline READS; request READ, BANK, 0, FIRST, BUFFER, 64; li a0, BUFFER; fence\n"
      "1: get t0, NOC0 + READS; beq t0, s11, 1b; {}; here: lw a1, 60(a0)";
  check_stops("stale-cache", fmt::format(frame, "nop"));
  check_clean(fmt::format(frame, "fence"));
}

TEST_CASE("stale-code") { check_stops("stale-code", "nop; here: sw zero, 0(zero)"); }

TEST_CASE("tensix") {
  // UNPACR with no configuration.
  check_stops("tensix", "li a0, PUSH; li a1, 0x420000C1; here: sw a1, 0(a0)", hw::Hart::trisc0);
}

TEST_CASE("host-memory-dropped") {
  ChipRig rig;
  std::array<uint32_t, 4> memory{};
  rig.chip().attach_host_memory(0x7000, std::as_writable_bytes(std::span{memory}));
  rig.set(buffer_address, 42);
  rig.start(assemble("request WRITE, FIRST, BUFFER, PCIE, 0x7000, 4; await_flag; li t5, NOC0; li t6, 1; go"));
  must(rig.settle());
  CHECK(memory[0] == 42);
  rig.chip().detach_host_memory(0x7000);
  static_cast<void>(rig.card().write32(first_core, flag_word, 1));
  CHECK(contains(error_of(rig.settle()).message, "host-memory-dropped: core (1, 2) brisc pc"));
}

TEST_CASE("memory can go under a write in flight only if its iATU region is turned off first") {
  constexpr uint64_t region = 0x1000, control = 0x04, limit = 0x10, target = 0x14;
  const Guest guest = assemble("await_flag; request WRITE, FIRST, BUFFER, PCIE, 0, 16384, NOC0, 4 << 26");
  for (const bool turned_off : {false, true}) {
    ChipRig rig;
    const auto set_region = [&](uint64_t field, uint32_t value) {
      must(rig.chip().write_bar(2, region + field, std::as_bytes(std::span{&value, 1})));
    };
    std::vector<std::byte> memory(16384);
    rig.chip().attach_host_memory(0x9'0000, memory);
    set_region(limit, memory.size() - 1);
    set_region(target, 0x9'0000);
    set_region(control, 1U << 31);
    rig.start(guest);
    rig.set(flag_word, 1);
    REQUIRE(rig.chip().counters().noc_requests == 1);
    if (turned_off) set_region(control, 0);
    rig.chip().detach_host_memory(0x9'0000);
    CHECK(rig.settle().has_value() == turned_off);
    CHECK(rig.chip().counters().host_write_bytes == 0);
  }
}

TEST_CASE("wide-multicast, and the failed-boot that follows") {
  const Guest answer = assemble("put RESULT, 1");
  for (const uint16_t last_x : {5, 6}) {
    const Guest sender = assemble("prepare MULTICAST, FIRST, BUFFER, " + corners({2, 2}, {last_x, 2}) +
                                  ", BUFFER, 16; here: go");
    const NocCoord last{last_x, 2};
    ChipRig rig;
    rig.set(buffer_address, 9);
    rig.result_of(sender);
    CHECK(rig.word(buffer_address, last) == 9);
    CHECK(rig.chip().counters().widest_multicast == last_x - 1);
    rig.start(answer, last);
    must(rig.settle());
    CHECK(rig.word(result_word, last) == (last_x == 5 ? 1 : 0));

    std::vector<std::string> reports;
    for (const fake::Hazard& hazard : rig.chip().hazards()) {
      reports.push_back(fmt::format("{} by {}", fake::name_of(hazard.kind), to_string(hazard.culprit)));
    }
    const std::string who = fmt::format(" by core (1, 2) brisc pc {:#x}", sender.marked_pc);
    CHECK(reports == (last_x == 5 ? std::vector<std::string>{}
                                  : std::vector{"wide-multicast" + who, "failed-boot" + who}));
  }
}

TEST_CASE("multicast-overlap") {
  const std::string piece = "MULTICAST, FIRST, BUFFER, " + corners({2, 2}, {3, 2}) + ", BUFFER, 64";
  check_stops("multicast-overlap", fmt::format("request {0}; prepare {0}; here: go", piece));
  check_clean(fmt::format("baseline ACKS; request {0}; await ACKS, 2; request {0}", piece));

  // A sender right of its rectangle goes the long way round its row, through the other sender's routers.
  const auto repeated = [](NocCoord sender, NocCoord start, NocCoord end) {
    return assemble(
        fmt::format("baseline ACKS; li s0, 100; 1: request MULTICAST, {}, BUFFER, {}, BUFFER, 4096\n"
                    "await ACKS, 2; addi s0, s0, -1; bnez s0, 1b",
                    sender.x + sender.y * 64, corners(start, end)));
  };
  const Guest left = repeated(first_core, {2, 2}, {3, 2});
  for (const bool wraps : {false, true}) {
    const NocCoord other = wraps ? NocCoord{12, 2} : NocCoord{7, 2};
    ChipRig rig;
    rig.load(repeated(other, {10, 2}, {11, 2}), other);
    rig.start(left);
    rig.release(other);
    CHECK(rig.settle().has_value() == !wraps);
    if (wraps) CHECK(fake::name_of(rig.only_hazard().kind) == "multicast-overlap");
  }
}

TEST_CASE("an allowed hazard is recorded, and the chip goes on") {
  ChipRig rig{"fake:allow=source-rewritten+multicast-overlap"};
  CHECK(rig.result_of(assemble("request WRITE, FIRST, RESULT, SECOND, BUFFER, 4; put RESULT, 7")) == 7);
  CHECK(fake::name_of(rig.only_hazard().kind) == "source-rewritten");
}

TEST_CASE("deadlock says what each hart waits for, and leaves the chip usable") {
  const Guest guest = assemble("li a0, FLAG; 1: fence; here: lw a1, 0(a0); beqz a1, 1b; put RESULT, 1");
  ChipRig rig;
  rig.start(guest);
  rig.start(assemble("baseline READS, NOC1; await READS, 1, NOC1"), second_core, hw::Hart::ncrisc);
  must(rig.chip().pass_time(100'000'000));
  CHECK(rig.chip().hazards().empty());

  const Instant since = rig.card().now();
  while (rig.card().now() - since < std::chrono::milliseconds{50}) must(rig.card().idle(since));
  const std::string report = to_string(rig.only_hazard());
  INFO(report);
  CHECK(report.starts_with("deadlock: the host"));
  CHECK(contains(report,
                 fmt::format("Core (1, 2): brisc at pc {:#x} polls L1 0x4010 = 0x0;", guest.marked_pc)));
  CHECK(contains(report, "polls NoC 1 read replies"));
  rig.set(flag_word, 1);
  CHECK(rig.word(result_word) == 1);
}

TEST_CASE("the host's hazards") {
  const auto hazard_of = [](const std::string& spec, const auto& misuse) {
    const auto chip = must(fake::Chip::create(must(fake::parse_spec(spec))));
    const Result<void> outcome = misuse(*chip);
    return outcome ? "none" : std::string{fake::name_of(chip->hazards().at(0).kind)};
  };
  const auto reading = [&](NocCoord tile, uint64_t offset, size_t bytes, uint32_t flags = 0,
                           const std::string& spec = "fake") {
    return hazard_of(spec,
                     [&](fake::Chip& chip) { return read_through_window(chip, tile, offset, bytes, flags); });
  };
  CHECK(reading({1, 2}, 0, 4) == "none");
  CHECK(reading({1, 2}, 0, 0) == "empty-transfer");
  CHECK(reading({16, 2}, 0, 4) == "dead-tile");
  CHECK(reading({9, 2}, 0, 4) == "bad-address");
  CHECK(reading({1, 2}, 0x17'FFFC, 8) == "bad-address");
  CHECK(reading({17, 12}, 0x1F'FFFC, 8) == "bad-window");
  CHECK(reading({1, 2}, 0, 4, 1 << 9) == "bad-window");
  CHECK(reading({1, 2}, 0x20'0000, 4) == "bad-window");
  CHECK(reading({1, 2}, 0, 4, 0, "fake:power-down=on") == "powered-down");
  CHECK(reading({17, 12}, 0, 4, 0, "fake:power-down=on") == "powered-down");
}

}  // namespace fttt::test
