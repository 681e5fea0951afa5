// Each hazard of the vector unit and of sharing Dst, beside the nearest program that is sound.
#include "tests/host/tensix/vector_rig.hpp"
#include "tests/support/support.hpp"

namespace fttt::test {
namespace {

std::string vector_outcome(std::initializer_list<uint32_t> words) {
  VectorRig rig;
  rig.fill_src();
  return rig.outcome(math_thread, words);
}

TEST_CASE("some instructions do not wait for the multiply-add before them") {
  const uint32_t blind_readers_of_0[] = {
      0x9200'0011,  // SFPSWAP, as C.
      0x9200'0101,  // SFPSWAP, as D.
      0x9400'0013,  // A rotation.
      0x9100'00B0,  // SFPCONFIG.
      0x7900'0104,  // SFPIADD, as D.
      0x7A00'1001,  // SFPSHFT, as D.
      0x7E00'0111,  // SFPAND, as B.
  };
  constexpr uint32_t one_into_0 = 0x840A'A900;
  for (const uint32_t reader : blind_readers_of_0) {
    INFO(reader);
    CHECK(vector_outcome({one_into_0, reader}) == "tensix-result-too-soon");
    CHECK(vector_outcome({0x7500'0000, reader}) == "tensix-result-too-soon");  // SFPADDI.
    CHECK(vector_outcome({one_into_0, sfpnop, reader}) == "none");
    CHECK(vector_outcome({one_into_0, nop_word, reader}) == "none");
    CHECK(vector_outcome({one_into_0, one_into_0 | 0x70, reader}) == "none");
  }
  CHECK(vector_outcome({mad_into_0, 0x7900'0014}) == "none");  // SFPIADD waits for its C.
  CHECK(vector_outcome({mad_into_0, 0x7900'0105}) == "none");  // With an immediate it does not read D.
  CHECK(vector_outcome({mad_into_0, 0x9200'0010}) == "none");  // A swap that does not compare waits too.

  VectorRig slow_hart;
  CHECK(slow_hart.outcome(math_thread, {mad_into_0}) == "none");
  CHECK(slow_hart.outcome(math_thread, {0x9200'0011}) == "tensix-result-too-soon");
}

TEST_CASE("ZEROACC gives the vector unit no zeros") {
  const std::string undefined = "tensix-cleared-row";
  CHECK(vector_outcome({load_word(0, 0)}) == undefined);
  CHECK(vector_outcome({load_word(0, 256)}) == "none");
  CHECK(vector_outcome({mvmul_word, vector_after_matrix, load_word(0, 4)}) == "none");
  CHECK(vector_outcome({mvmul_word, vector_after_matrix, load_word(0, 8)}) == undefined);

  // Every reader of the columns that a store left out.
  constexpr uint32_t wait = 0xA2A0'0800;
  const uint32_t even = store_word(9, 0), odd = store_word(9, 2);
  CHECK(vector_outcome({even, wait, load_word(0, 0)}) == "none");
  CHECK(vector_outcome({even, wait, load_word(0, 2)}) == undefined);
  CHECK(vector_outcome({even, wait, mvmul_word}) == undefined);
  CHECK(vector_outcome({even, odd, wait, mvmul_word}) == "none");
  CHECK(vector_outcome({even, wait, clear_half, mvmul_word}) == "none");
  const auto packed = [](std::initializer_list<uint32_t> words) {
    VectorRig rig;
    rig.outcome(math_thread, words);
    return rig.outcome(pack_thread, {0x4100'0001});
  };
  CHECK(packed({even}) == undefined);
  CHECK(packed({even, odd}) == "none");
  CHECK(packed({store_word(9, 4)}) == "none");
  CHECK(packed({even, 0x7B00'0F02, odd}) == undefined);  // Lane 0 is disabled.

  VectorRig reloaded;
  reloaded.outcome(math_thread, {even});
  reloaded.load_rows(0);
  CHECK(reloaded.outcome(math_thread, {load_word(0, 2)}) == "none");
}

TEST_CASE("a load must keep four cycles behind a store of the same datums") {
  const uint32_t store = store_word(0, 256), load = load_word(1, 256);
  CHECK(vector_outcome({store, load}) == "tensix-load-after-store");
  CHECK(vector_outcome({store, sfpnop, sfpnop, sfpnop, load}) == "tensix-load-after-store");
  CHECK(vector_outcome({store, sfpnop, sfpnop, sfpnop, sfpnop, load}) == "none");
  CHECK(vector_outcome({store, load_word(1, 258), load_word(1, 260)}) == "none");
}

TEST_CASE("the vector unit does not wait for MVMUL") {
  const std::string early = "tensix-vector-after-matrix";
  const uint32_t load = load_word(0, 0);
  CHECK(vector_outcome({mvmul_word, load}) == early);
  CHECK(vector_outcome({mvmul_word, store_word(0, 0)}) == early);
  CHECK(vector_outcome({mvmul_word, sfpnop, sfpnop, load}) == early);
  CHECK(vector_outcome({mvmul_word, 0xA220'0010, load}) == early);  // It blocks the wrong unit.
  CHECK(vector_outcome({mvmul_word, sfpnop, sfpnop, sfpnop, load}) == "none");
  CHECK(vector_outcome({mvmul_word, vector_after_matrix, load}) == "none");
  CHECK(vector_outcome({mvmul_word, load_word(0, 256)}) == "none");
}

TEST_CASE("a matrix instruction can overtake SFPSTORE") {
  const uint32_t store = store_word(0, 256), mvmul = mvmul_word | 256;
  CHECK(vector_outcome({store, mvmul}) == "tensix-matrix-after-store");
  CHECK(vector_outcome({store, 0xA220'0010, mvmul}) == "tensix-matrix-after-store");  // The wrong condition.
  CHECK(vector_outcome({store, matrix_after_vector, mvmul}) == "none");
  CHECK(vector_outcome({store, mvmul + 8}) == "none");
}

// Thread 0 starts to unpack 64 rows to Dst, and the math thread gets these words that many cycles later.
std::string outcome_beside_load(uint32_t first_row, uint64_t cycles, std::initializer_list<uint32_t> words) {
  VectorRig rig;
  rig.fill_src();
  rig.aim_unpacker_at_dst(first_row);
  rig.run();
  rig.add(unpack_thread, {unpack_to_dst});
  rig.run(rig.now + cycles);
  return rig.outcome(math_thread, words);
}

TEST_CASE("rows must be finished before another thread gets them") {
  CHECK(outcome_beside_load(256, 10, {load_word(0, 256)}) == "tensix-dst-race");
  CHECK(outcome_beside_load(256, 10, {load_word(0, 320)}) == "none");
  CHECK(outcome_beside_load(256, 1000, {load_word(0, 256)}) == "none");

  const auto store_after_pack = [](uint64_t cycles) {
    VectorRig rig;
    rig.load_rows(0);
    rig.pack_tile();
    rig.run(rig.now + cycles);
    return rig.outcome(math_thread, {store_word(0, 60)});
  };
  CHECK(store_after_pack(10) == "tensix-dst-race");
  CHECK(store_after_pack(1000) == "none");

  VectorRig rig;
  rig.load_rows(0);
  rig.add(math_thread, {store_word(0, 0)});
  CHECK(rig.outcome(pack_thread, {0x4100'0001}) == "tensix-dst-race");
}

TEST_CASE("an unpack to Dst must not overlap MVMUL, even in the other half") {
  CHECK(outcome_beside_load(256, 10, {mvmul_word}) == "tensix-mvmul-during-load");
  CHECK(outcome_beside_load(256, 1000, {mvmul_word}) == "none");

  const auto load_after_mvmuls = [](uint64_t cycles) {
    VectorRig rig;
    rig.fill_src();
    rig.aim_unpacker_at_dst(256);
    rig.run();
    rig.multiply_tiles(4);
    rig.run(rig.now + cycles);
    return rig.outcome(unpack_thread, {unpack_to_dst});
  };
  CHECK(load_after_mvmuls(10) == "tensix-mvmul-during-load");
  CHECK(load_after_mvmuls(1000) == "none");
}

TEST_CASE("ZEROACC must not overlap SFPSTORE, even in the other half") {
  const uint32_t store = store_word(0, 256);
  CHECK(vector_outcome({store, clear_half}) == "tensix-zeroacc-during-store");
  CHECK(vector_outcome({clear_half, store}) == "tensix-zeroacc-during-store");
  CHECK(vector_outcome({store, matrix_after_vector, clear_half}) == "none");
  CHECK(vector_outcome({clear_half, vector_after_matrix, store}) == "none");
}

TEST_CASE("two units must not write cleared rows at once") {
  const std::string race = "tensix-cleared-rows-race";
  CHECK(vector_outcome({mvmul_word, store_word(0, 64)}) == race);
  CHECK(vector_outcome({store_word(0, 64), mvmul_word}) == race);
  CHECK(vector_outcome({mvmul_word, store_word(0, 256)}) == "none");
  CHECK(vector_outcome({mvmul_word, vector_after_matrix, store_word(0, 64)}) == "none");
  CHECK(outcome_beside_load(0, 10, {store_word(0, 64)}) == race);
  CHECK(outcome_beside_load(256, 10, {store_word(0, 64)}) == "none");
  CHECK(outcome_beside_load(0, 1000, {store_word(0, 64)}) == "none");
}

TEST_CASE("a D of 12 or more names a macro template") {
  for (const uint32_t word : {store_word(12, 256), store_word(15, 256), mad_into_0 | 0xC0, 0x9200'00E1U}) {
    CHECK(vector_outcome({word}) == "tensix-macro-template");
  }
  CHECK(vector_outcome({store_word(11, 256)}) == "none");
  CHECK(vector_outcome({0x9200'0E01}) == "none");  // As C, it is a constant.
  CHECK(vector_outcome({0x7100'0000, 0x9100'00C0}) == "none");
}

TEST_CASE("the vector unit's lanes must be set up first") {
  const auto first_words = [](std::initializer_list<uint32_t> words) {
    Rig rig;
    rig.add(math_thread, words);
    rig.run();
    return rig.fault_name();
  };
  CHECK(first_words({mad_into_0}) == "tensix-uninitialised");
  CHECK(first_words({all_lanes_word, mad_into_0}) == "tensix-uninitialised");
  CHECK(first_words({0x9100'00F1}) == "tensix-uninitialised");
  CHECK(first_words({all_lanes_word, 0x9100'00F1, mad_into_0}) == "none");
  CHECK(first_words({all_lanes_word, 0x9100'00F1, load_word(0, 0)}) ==
        "tensix-uninitialised");  // The address mode.
}

TEST_CASE("what ttsim refuses of the vector unit is refused") {
  const std::string refused = "tensix-not-modelled";
  CHECK(vector_outcome({0x9300'0000}) == refused);                            // SFPLOADMACRO.
  CHECK(vector_outcome({0x9900'0002}) == refused);                            // SFPARECIP's exponential.
  CHECK(vector_outcome({mad_into_0 | 4}) == refused);                         // An indirect register.
  CHECK(vector_outcome({mad_into_0 | 0x90}) == refused);                      // Writing a constant.
  CHECK(vector_outcome({0x9400'0001}) == refused);                            // SFPSHFT2 across registers.
  CHECK(vector_outcome({0x9110'00F1}) == refused);                            // A mask of rows.
  CHECK(vector_outcome({0x7C00'0F00, 0x9100'00B0}) == refused);               // A constant that varies.
  CHECK(vector_outcome({0x7100'0000, 0x7B00'0F02, 0x9100'00B0}) == refused);  // Or is set in some lanes.
  CHECK(vector_outcome({load_word(0, 257)}) == refused);
}

TEST_CASE("an unpack to Dst cannot transpose") {
  VectorRig rig;
  rig.aim_unpacker_at_dst(0);
  rig.set_word(unpack_thread, 72, 0x120);
  CHECK(rig.outcome(unpack_thread, {unpack_to_dst}) == "tensix-undefined");
}

}  // namespace
}  // namespace fttt::test
