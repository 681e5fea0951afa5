// The vector unit's cycles, and its two paths of arithmetic. tests/device/vector holds its bits to ttsim's.
#include <cmath>

#include "firmware/hw/tensix_vector.hpp"
#include "runtime/fake/tensix/vector_arithmetic.hpp"
#include "tests/host/tensix/vector_rig.hpp"
#include "tests/support/device.hpp"
#include "tests/support/vector_data.hpp"

namespace fttt::test {
namespace {

using fake::tensix::Lanes;

TEST_CASE("the vector encoders give the words that ran on ttsim") {
  namespace sfpu = hw::tensix::sfpu;
  CHECK(sfpu::enable_all_lanes == 0x8A00'300A);
  CHECK(sfpu::clear_lane_config == 0x9100'00F1);
  CHECK(sfpu::nop == 0x8F00'0000);
  CHECK(sfpu::load(2, 258, 7) == 0x7023'E102);
  CHECK(sfpu::store(9, 4, 1, sfpu::as_bits) == 0x7294'2004);
  CHECK(sfpu::set_high(3, 0x1234'5678) == 0x7130'1234);
  CHECK(sfpu::set_low(3, 0x1234'5678) == 0x713A'5678);
  CHECK(sfpu::set_constant(12) == 0x9100'00C0);
  CHECK(sfpu::multiply_add(1, 2, 3, 4, sfpu::negate_addend) == 0x8402'3412);
  CHECK(sfpu::add_integer(1, 2, -3) == 0x79FF'D215);
  CHECK(sfpu::shift_left(1, 2, 23) == 0x7A01'7215);
  CHECK(sfpu::sort(1, 2) == 0x9200'0211);
  CHECK(sfpu::only_if_at_most(1, 2) == 0x9600'0211);
  CHECK(sfpu::rotate(1, 2) == 0x9400'0213);
  CHECK(sfpu::transpose == 0x8C00'0000);
  CHECK(sfpu::estimate_reciprocal(1, 2) == 0x9900'0210);
}

TEST_CASE("the decoder knows a word's mnemonic and operands") {
  CHECK(hw::tensix::decode(0x8402'3412).mnemonic == doctest::String{"SFPMAD"});
  CHECK(hw::tensix::decode(0x8402'3412).operand_bits == 0xF'FFFF);
  CHECK(hw::tensix::decode(0x26C1'C000).mnemonic == doctest::String{"MVMUL"});
  CHECK(hw::tensix::decode(0x26C1'C000).operand_bits == 0xC1'C3FF);
  CHECK(hw::tensix::decode(0x26C1'C000).known);
  CHECK_FALSE(hw::tensix::decode(0x9300'0000).known);
}

TEST_CASE("the SIMD and the portable vector arithmetic give the same bits") {
  const auto& simd = fake::tensix::fastest_vector_arithmetic();
  const auto& portable = fake::tensix::portable_vector_arithmetic();
  if (&simd == &portable) return skip_check("this processor has no AVX2");
  VectorData data{property_seed()};
  for (uint32_t round = 0; round < repeats(10'000, 1'000'000); ++round) {
    Lanes a, b, c;
    for (uint32_t lane = 0; lane < a.size(); ++lane) {
      a[lane] = data.datum();
      b[lane] = data.datum();
      c[lane] = lane % 3 == 0 ? data.near_product(a[lane], b[lane]) : data.datum();
    }
    REQUIRE(simd.multiply_add(a, b, c, round % 4) == portable.multiply_add(a, b, c, round % 4));
    const uint32_t lanes = data.bits();
    Lanes merged = b;
    simd.merge(a, lanes, merged);
    portable.merge(a, lanes, b);
    REQUIRE(merged == b);
  }
}

TEST_CASE("a plain add or multiply of ordinary numbers is IEEE's, but a multiply-add is not the host's") {
  const auto as_float = [](uint32_t bits) { return std::bit_cast<float>(bits); };
  for (const auto* path :
       {&fake::tensix::portable_vector_arithmetic(), &fake::tensix::fastest_vector_arithmetic()}) {
    VectorData data{property_seed()};
    Lanes zeros{}, ones;
    ones.fill(0x3F80'0000);
    uint32_t wrong = 0, unfused = 0;
    for (uint32_t round = 0; round < 200; ++round) {
      Lanes a, b, c;
      for (Lanes* lanes : {&a, &b, &c}) {
        for (uint32_t& bits : *lanes) bits = (data.bits() & 0x83FF'FFFF) | 0x3C00'0000;
      }
      const Lanes sums = path->multiply_add(a, ones, c, 0), products = path->multiply_add(a, b, zeros, 0);
      const Lanes both = path->multiply_add(a, b, c, 0);
      for (uint32_t lane = 0; lane < a.size(); ++lane) {
        const float left = as_float(a[lane]), right = as_float(b[lane]), addend = as_float(c[lane]);
        if (as_float(sums[lane]) != left + addend || as_float(products[lane]) != left * right) ++wrong;
        if (as_float(both[lane]) != std::fma(left, right, addend)) ++unfused;
      }
    }
    CHECK(wrong == 0);
    CHECK(unfused > 0);
  }
}

// What each further repetition of the words costs.
double cycles_per_repetition(std::initializer_list<uint32_t> words) {
  const auto cycles = [&](uint32_t repetitions) {
    VectorRig rig;
    for (uint32_t done = 0; done < repetitions; ++done) rig.add(math_thread, words);
    const uint64_t taken = rig.run();
    REQUIRE(rig.fault_name() == "none");
    return taken;
  };
  return (cycles(8) - cycles(4)) / 4.0;
}

TEST_CASE("the vector unit takes an instruction a cycle, and stalls as the manual says") {
  CHECK(cycles_per_repetition({sfpnop}) == 1);
  CHECK(cycles_per_repetition({0x7900'1005}) == 1);  // L0 += 1.
  CHECK(cycles_per_repetition({load_word(0, 256), store_word(0, 260)}) == 2);
  CHECK(cycles_per_repetition({mad_into_0}) == 1);
  CHECK(cycles_per_repetition({0x8400'0000}) == 2);               // L0 = L0 L0 + L0.
  CHECK(cycles_per_repetition({0x8400'0000, 0x8401'1110}) == 2);  // And the same of L1.
  CHECK(cycles_per_repetition({mad_into_0, store_word(0, 256)}) == 3);
  for (const uint32_t shuffle : {0x9200'0211U, 0x9400'0213U}) {
    CHECK(cycles_per_repetition({shuffle}) == 2);
    CHECK(cycles_per_repetition({shuffle, sfpnop}) == 2);
    CHECK(cycles_per_repetition({shuffle, 0x7170'0000}) == 3);
  }
}

TEST_CASE("the packer waits for the vector unit in its own half of Dst only") {
  const auto packed_after = [](uint32_t address) {
    VectorRig rig;
    rig.load_rows(0);
    for (uint32_t loads = 0; loads < 20; ++loads) rig.add(math_thread, {load_word(0, address)});
    rig.add(pack_thread, {0x4100'0001});
    const uint64_t start = rig.now;
    do {
      rig.run(rig.now + 1);
      REQUIRE(rig.fault_name() == "none");
    } while (!rig.coprocessor.finished(pack_thread));
    return rig.now - start;
  };
  CHECK(packed_after(32) >= packed_after(256) + 20);
}

TEST_CASE("the vector unit works on what MVMUL left, and MVMUL adds to what it stored") {
  VectorRig rig;
  rig.fill(a_address, 2048, 0x3F80'3F80);
  rig.fill(b_address, 2048, 0x4000'4000);
  rig.unpack_tiles(a_address, b_address);
  rig.unpack_tiles(a_address, b_address);
  rig.multiply_tiles(1);  // Each sum is 32 x 1 x 2.
  // The odd columns of rows 0 to 3 are squared.
  rig.add(math_thread, {vector_after_matrix, load_word(0, 2), 0x8400'0900, store_word(0, 2),
                        matrix_after_vector, 0x3700'000F});
  rig.multiply_tiles(1);
  rig.run();
  rig.pack_tile();
  rig.run();
  REQUIRE(rig.fault_name() == "none");
  for (uint32_t datum = 0; datum < 128; ++datum) {
    const float expected = datum < 64 && datum % 2 == 1 ? 64 * 64 + 64 : 128;
    REQUIRE(std::bit_cast<float>(rig.word_at(c_address + 4 * datum)) == expected);
  }
}

TEST_CASE("the vector registers start as garbage that depends on the seed") {
  const auto first_lane = [](uint64_t seed, uint32_t index) {
    VectorRig rig{seed};
    rig.load_rows(0);
    rig.add(math_thread, {store_word(index, 0)});
    rig.run();
    rig.pack_tile();
    rig.run();
    REQUIRE(rig.fault_name() == "none");
    return rig.word_at(c_address);
  };
  for (const uint32_t index : {0, 7, 11}) CHECK(first_lane(1, index) != first_lane(2, index));
  CHECK(first_lane(1, 10) == 0x3F80'0000);
}

}  // namespace
}  // namespace fttt::test
