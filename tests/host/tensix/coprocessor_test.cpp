#include <set>

#include "firmware/hw/tensix_isa.hpp"
#include "tests/host/tensix/rig.hpp"
#include "tests/support/support.hpp"

namespace fttt::test {
namespace {

constexpr uint32_t two_bf16_ones = 0x3F80'3F80, two_bf16_twos = 0x4000'4000;

TEST_CASE("instructions encode to the words that ttsim ran") {
  namespace isa = hw::tensix;
  CHECK(isa::replay::record(0, 16) == 0x0400'0101);
  CHECK(isa::replay::play(7, 11) == 0x0401'C0B0);
  CHECK(isa::zeroacc::half(1) == 0x1014'0001);
  CHECK(isa::mvmul::encode(7, 3) == 0x26C1'C000);
  CHECK(isa::setrwc::zero_all == 0x3700'000F);
  CHECK(isa::pacr::encode(1, 3) == 0x4100'8300);
  CHECK(isa::unpacr::encode(1) == 0x4280'0081);
  CHECK(isa::unpacr::zero_bank(1) == 0x4380'0021);
  CHECK(isa::setdmareg::encode(1, 0x1'ABCD) == 0x45AB'CD01);
  CHECK(isa::adc::set(isa::adc::packer, isa::adc::input_w, 5) == 0x508C'0005);
  CHECK(isa::adc::zero_xy(3) == 0x5160'000F);
  CHECK(isa::adc::zero_zw(4) == 0x5480'000F);
  CHECK(isa::adc::set_datums(1, 1024) == 0x5E2F'FC00);
  CHECK(isa::stallwait::encode(isa::stallwait::block_config, isa::stallwait::scalar) == 0xA240'0001);
  CHECK(isa::wrcfg::encode(76, 2) == 0xB002'004C);
  CHECK(isa::setc16::encode(5, 4) == 0xB205'0004);
  CHECK(isa::cfgshiftmask::add(124, 2) == 0xB8BF'827C);
}

uint64_t cycles_per_tile(uint32_t rows, uint32_t phases) {
  const auto cycles = [&](uint32_t tiles) {
    Rig rig;
    rig.configure(bfp8_code, fp32_code, rows);
    for (uint32_t tile = 0; tile < tiles; ++tile) {
      rig.add(unpack_thread, {unpack_weights, unpack_activations});
      rig.multiply_tiles(phases);
    }
    return rig.run();
  };
  return (cycles(40) - cycles(20)) / 20;
}

TEST_CASE("the matrix unit takes a cycle an instruction, but six between sums into one block") {
  CHECK(cycles_per_tile(32, 3) == 16 * 3 + 1);  // The one is SETRWC.
  CHECK(cycles_per_tile(32, 4) == 16 * 4 + 1);
  CHECK(cycles_per_tile(8, 3) == 6 * 2 * 3);
  CHECK(cycles_per_tile(16, 4) == 6 * 2 * 4);
}

TEST_CASE("the unpackers work side by side, and so keep up with one phase") {
  CHECK(cycles_per_tile(32, 1) == (2048 / 128 + 6 + 16 + 1) / 2);  // A bank is filled, handed over and used.
}

TEST_CASE("a queue takes 29 instructions, and has room again when the first has passed") {
  Rig rig;
  rig.configure();
  uint32_t taken = 0;
  while (taken < 100 && rig.coprocessor.push(math_thread, {mvmul_word, 0, rig.now})) ++taken;
  CHECK(taken == 29);
  rig.run();
  CHECK_FALSE(rig.coprocessor.has_room(math_thread));
  rig.unpack_tiles(a_address, b_address);
  rig.run();
  CHECK(rig.coprocessor.has_room(math_thread));
}

TEST_CASE("a hart can skip ahead to the end of a stall that is known, with no event in between") {
  Rig rig;
  rig.configure();
  rig.unpack_tiles(a_address, b_address);
  rig.run();
  uint64_t cycle = rig.now;
  for (int word = 0; word < 129; ++word) {
    cycle = std::max(cycle, rig.coprocessor.room_cycle(math_thread));
    REQUIRE(rig.coprocessor.push(math_thread, {mvmul_word, 0, cycle}));
  }
  CHECK(rig.coprocessor.next_event() == rig.now + 3 + 129 * 6);
  CHECK(rig.coprocessor.next_event() - cycle == 29 * 6 + 5);
}

TEST_CASE("L1 is read and written when the unit gets there, not at the push") {
  Rig rig;
  rig.configure();
  rig.fill(a_address, 2048, two_bf16_ones);
  rig.fill(b_address, 2048, two_bf16_ones);
  rig.add(unpack_thread, {unpack_weights, unpack_activations});
  rig.multiply_tiles(1);
  rig.run(rig.now + 10);
  rig.fill(b_address, 2048, two_bf16_twos);
  rig.run();

  rig.pack_tile();
  rig.run(rig.now + 30);
  CHECK(rig.word_at(c_address) == 0x4280'0000);  // 32 x 1 x 2.
  CHECK(rig.word_at(c_address + 4092) == 0);
  CHECK_FALSE(rig.coprocessor.finished(pack_thread));
  rig.run();
  CHECK(rig.word_at(c_address + 4092) == 0x4280'0000);
}

// One fp32 value through Dst, with or without adding a product of zeros; the first word that is packed.
uint32_t through_dst(uint32_t value, uint32_t format, bool relu, bool add_zeros = false) {
  Rig rig;
  rig.configure(bf16_code, format);
  rig.set_word(pack_thread, 2, relu ? 4 : 0);
  if (add_zeros) rig.unpack_tiles(a_address, a_address);
  rig.fill(b_address, 4096, value);
  rig.aim_unpacker_at_dst(0);
  rig.set_word(unpack_thread, 76, b_address / 16 - 1);
  rig.add(unpack_thread, {unpack_to_dst});
  rig.run();
  if (add_zeros) rig.multiply_tiles(1);
  rig.run();
  rig.pack_tile();
  rig.run();
  REQUIRE(rig.fault_name() == "none");
  return rig.word_at(c_address);
}

TEST_CASE("loading and packing fp32 keep every bit, and ReLU drops all that has a sign") {
  for (const uint32_t value : {0x3F80'0001U, 0xBF80'0001U, 0x8000'0000U, 0x0000'0001U, 0x7FC0'1234U}) {
    CHECK(through_dst(value, fp32_code, false) == value);
    CHECK(through_dst(value, fp32_code, true) == (value >> 31 != 0 ? 0 : value));
  }
}

TEST_CASE("packing bf16 rounds ties away, flushes denormals and has no NaN") {
  CHECK(through_dst(0x3F80'8000, bf16_code, false) == 0x3F81'3F81);
  CHECK(through_dst(0xBF80'7FFF, bf16_code, false) == 0xBF80'BF80);
  CHECK(through_dst(0x8040'0000, bf16_code, false) == 0);
  CHECK(through_dst(0xFFFF'FFFF, bf16_code, false) == 0xFF80'FF80);
  CHECK(through_dst(0xBF80'0000, bf16_code, true) == 0);
}

TEST_CASE("rows of zeros still tidy what was loaded into Dst") {
  CHECK(through_dst(0x3F80'0001, fp32_code, false, true) == 0x3F80'0001);
  CHECK(through_dst(0x8000'0001, fp32_code, false, true) == 0);
  CHECK(through_dst(0x7FC0'1234, fp32_code, false, true) == 0x7F80'0000);
}

TEST_CASE("UNPACR_NOP zeroes the rows that a short tile leaves alone") {
  for (const bool zeroed : {false, true}) {
    Rig rig;
    rig.configure();
    rig.fill(a_address, 2048, two_bf16_ones);
    rig.fill(b_address, 2048, two_bf16_ones);
    if (zeroed) rig.add(unpack_thread, {0x4380'0021});
    rig.add(unpack_thread, {0x5E40'3C00, unpack_activations, unpack_weights});
    rig.multiply_tiles(1);
    rig.run();
    rig.pack_tile();
    rig.run();
    CHECK((rig.word_at(c_address) == 0x4180'0000 && rig.word_at(c_address + 64) == 0) == zeroed);
  }
}

TEST_CASE("Dst's garbage and erratic timing vary with the seed, and repeat") {
  const auto observe = [](uint64_t seed) {
    Rig rig{seed, fake::tensix::Timing::erratic};
    rig.configure();
    rig.add(pack_thread, {0x508C'0004});  // A tile in the half that was not cleared.
    for (int tile = 0; tile < 20; ++tile) rig.pack_tile();
    const uint64_t cycles = rig.run();
    return std::pair{cycles, rig.word_at(c_address)};
  };
  std::set<uint64_t> timings, garbage;
  for (uint64_t seed = 1; seed <= 4; ++seed) {
    const auto seen = observe(seed);
    CHECK(seen == observe(seed));
    timings.insert(seen.first);
    garbage.insert(seen.second);
  }
  CHECK(timings.size() == 4);
  CHECK(garbage.size() == 4);
}

}  // namespace
}  // namespace fttt::test
