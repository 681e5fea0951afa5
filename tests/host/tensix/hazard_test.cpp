#include "tests/host/tensix/rig.hpp"
#include "tests/support/support.hpp"

namespace fttt::test {
namespace {

using fake::tensix::Fault;

// What a program does on a rig that is set up; the name of the fault that follows.
template <class Program>
std::string outcome_of(Program program) {
  Rig rig;
  rig.configure();
  program(rig);
  rig.run();
  return rig.fault_name();
}

std::string outcome_of_words(uint32_t thread, std::initializer_list<uint32_t> words) {
  return outcome_of([&](Rig& rig) { rig.add(thread, words); });
}

TEST_CASE("a fault names the instruction, its thread and where it was pushed, and stops the rest") {
  Rig rig;
  rig.add(pack_thread, {nop_word, nop_word, 0x9300'0000, nop_word});
  rig.run();
  const Fault* fault = rig.coprocessor.fault();
  REQUIRE(fault != nullptr);
  CHECK(fault->kind == Fault::Kind::not_modelled);
  CHECK(fault->thread == pack_thread);
  CHECK(fault->pc == 8);
  CHECK(contains(fault->message, "0x93000000"));
  CHECK_FALSE(rig.coprocessor.finished(pack_thread));
}

TEST_CASE("what is not modelled is refused") {
  const std::string refused = "tensix-not-modelled";
  CHECK(outcome_of_words(math_thread, {0xA400'0008}) == refused);  // SEMPOST.
  CHECK(outcome_of_words(math_thread, {0x2608'0000}) == refused);  // MVMUL that broadcasts a row.
  CHECK(outcome_of_words(math_thread, {0x1008'0000}) == refused);  // ZEROACC of 16 rows.
  CHECK(outcome_of_words(math_thread, {0x0400'0000}) == refused);  // REPLAY of 64.
  CHECK(outcome_of_words(math_thread, {0xB20B'0000}) == refused);  // A word that ttsim refuses too.
  CHECK(outcome_of_words(pack_thread, {0x4100'0700}) == refused);  // Three rows, likewise.
  CHECK(outcome_of_words(pack_thread, {unpack_weights}) == refused);
  CHECK(outcome_of([](Rig& rig) { rig.set_word(unpack_thread, 140, 0); }) == refused);
  CHECK(outcome_of([](Rig& rig) { rig.set_word(unpack_thread, 120, 0x125); }) ==
        refused);  // Transposing SrcB.
  CHECK(outcome_of([](Rig& rig) {
          rig.set_word(math_thread, 1, 0);  // A 16-bit Dst.
          rig.unpack_tiles(a_address, b_address);
          rig.multiply_tiles(1);
        }) == refused);
}

TEST_CASE("configuration is garbage until it is written") {
  Rig rig;
  SUBCASE("a thread's own") { rig.add(unpack_thread, {unpack_weights}); }
  SUBCASE("the choice of bank") { rig.set_word(pack_thread, 69, 0); }
  SUBCASE("the shared words") {
    rig.set_thread_word(pack_thread, 0, 0);
    rig.set_thread_word(pack_thread, 37, 0);
    rig.add(pack_thread, {0x4100'0000});
  }
  SUBCASE("an address mode") {
    rig.configure();
    rig.unpack_tiles(a_address, b_address);
    rig.add(math_thread, {mvmul_word | 7 << 14});
  }
  SUBCASE("a scratch word") {
    rig.configure();
    rig.add(unpack_thread, {0xB8BF'804C});
  }
  rig.run();
  CHECK(rig.fault_name() == "tensix-uninitialised");
}

TEST_CASE("WRCFG needs a stall before it and a NOP after it") {
  const auto move_weights = [](std::initializer_list<uint32_t> words) {
    return outcome_of([&](Rig& rig) {
      rig.set_gpr(unpack_thread, 0x100);
      rig.add(unpack_thread, words);
    });
  };
  CHECK(move_weights({0xA240'0001, 0xB000'004C, nop_word, unpack_weights}) == "none");
  CHECK(move_weights({0xB000'004C, nop_word, unpack_weights}) == "tensix-stale-gpr");
  CHECK(move_weights({0xA220'0001, 0xB000'004C}) == "tensix-stale-gpr");  // It blocks the wrong unit.
  CHECK(move_weights({0xA240'0001, 0xB000'004C, unpack_weights}) == "tensix-config-too-soon");
  CHECK(move_weights({0xA240'0001, 0xB000'004C, unpack_activations}) == "none");
  CHECK(move_weights({0xA240'0001, 0xB000'00D1, 0xB8BF'804C, unpack_weights}) == "tensix-config-too-soon");
}

TEST_CASE("a unit's configuration must not change while it works") {
  const auto after_unpack = [](uint32_t word, uint32_t value, uint32_t busy) {
    return outcome_of([=](Rig& rig) {
      rig.add(unpack_thread, {unpack_weights});
      rig.set_word(unpack_thread, word, value, busy);
    });
  };
  CHECK(after_unpack(64, 0x16, 0) == "tensix-config-in-use");
  CHECK(after_unpack(64, 0x16, 4) == "tensix-config-in-use");
  CHECK(after_unpack(64, 0x16, 2) == "none");
  CHECK(after_unpack(76, 0x100, 0) == "none");  // The address is taken at issue.
  CHECK(outcome_of_words(unpack_thread, {unpack_weights, 0xB205'0000}) == "tensix-config-in-use");

  const auto after_pack = [](uint32_t busy) {
    return outcome_of([=](Rig& rig) {
      rig.pack_tile();
      rig.set_word(pack_thread, 69, 0x100, busy);
    });
  };
  CHECK(after_pack(0) == "tensix-config-in-use");
  CHECK(after_pack(8) == "none");
}

TEST_CASE("two units must not use the same rows of Dst at once") {
  const auto clear_while_packing = [](uint32_t half) {
    return outcome_of([=](Rig& rig) {
      rig.pack_tile();
      rig.run(rig.now + 20);
      rig.add(math_thread, {clear_half | half});
    });
  };
  CHECK(clear_while_packing(0) == "tensix-dst-race");
  CHECK(clear_while_packing(1) == "none");
  CHECK(outcome_of([](Rig& rig) {
          rig.unpack_tiles(a_address, b_address);
          rig.multiply_tiles(4);
          rig.run(rig.now + 70);
          rig.pack_tile();
        }) == "tensix-dst-race");
}

TEST_CASE("ZEROACC must not overlap a load of the other half") {
  const auto clear_after = [](uint64_t cycles) {
    return outcome_of([=](Rig& rig) {
      rig.aim_unpacker_at_dst(256);
      rig.run();
      rig.add(unpack_thread, {unpack_to_dst});
      rig.run(rig.now + cycles);
      rig.add(math_thread, {clear_half});
    });
  };
  CHECK(clear_after(10) == "tensix-zeroacc-during-load");
  CHECK(clear_after(36) == "tensix-zeroacc-during-load");
  CHECK(clear_after(100) == "none");
}

TEST_CASE("fused words may run but not be recorded") {
  Rig rig;
  CHECK(rig.coprocessor.push(math_thread, {.word = nop_word, .fused = true}));
  rig.add(math_thread, {0x0400'0011});
  rig.run();
  CHECK(rig.fault_name() == "none");
  CHECK(rig.coprocessor.push(math_thread, {.word = nop_word, .cycle = rig.now, .fused = true}));
  rig.run();
  CHECK(rig.fault_name() == "tensix-fused-recording");
}

TEST_CASE("addresses outside L1, Src and Dst are hazards") {
  const std::string bad = "tensix-bad-address";
  CHECK(outcome_of([](Rig& rig) { rig.unpack_tiles(a_address, rig.l1.size() - 2048); }) == "none");
  CHECK(outcome_of([](Rig& rig) { rig.unpack_tiles(a_address, rig.l1.size() - 2032); }) == bad);
  CHECK(outcome_of([](Rig& rig) {
          rig.set_word(unpack_thread, 84, 0x140);
          rig.add(unpack_thread, {unpack_weights});
        }) == bad);
  CHECK(outcome_of([](Rig& rig) {
          rig.aim_unpacker_at_dst(449);
          rig.add(unpack_thread, {unpack_to_dst});
        }) == bad);
  CHECK(outcome_of([](Rig& rig) {
          rig.set_word(pack_thread, 69, rig.l1.size() / 16 - 2);
          rig.pack_tile();
        }) == bad);
  CHECK(outcome_of_words(pack_thread, {0x5084'0001, 0x4100'0000}) == bad);  // Four rows from row 1.
}

TEST_CASE("what the manual leaves undefined is a hazard") {
  CHECK(outcome_of_words(math_thread, {release_both}) == "tensix-undefined");
  CHECK(outcome_of([](Rig& rig) {
          rig.aim_unpacker_at_dst(0);
          rig.add(unpack_thread, {unpack_weights});
        }) == "tensix-undefined");
}

TEST_CASE("a stuck thread says what it waits for") {
  Rig rig;
  rig.configure();
  CHECK(rig.coprocessor.describe_wait(math_thread).empty());
  rig.multiply_tiles(1);
  rig.run();
  CHECK(contains(rig.coprocessor.describe_wait(math_thread), "MVMUL"));
  CHECK(contains(rig.coprocessor.describe_wait(math_thread), "a full SrcA bank"));

  rig.add(unpack_thread, {unpack_weights, unpack_weights, unpack_weights});
  rig.run();
  CHECK(contains(rig.coprocessor.describe_wait(math_thread), "a full SrcB bank"));
  CHECK(contains(rig.coprocessor.describe_wait(unpack_thread), "a free SrcA bank"));
  CHECK_FALSE(rig.coprocessor.finished(unpack_thread));

  rig.add(unpack_thread, {unpack_activations});
  rig.run();
  CHECK(rig.coprocessor.finished(unpack_thread));
  CHECK(rig.coprocessor.finished(math_thread));
}

}  // namespace
}  // namespace fttt::test
