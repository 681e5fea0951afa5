// Probes of the matrix unit, and of the front end that feeds it. A block is eight rows of Dst.
#include "runtime/cli/bench/silicon/core_probes.hpp"
#include "runtime/cli/bench/silicon/setups.hpp"

namespace fttt::bench::in_core {
namespace {

constexpr uint32_t release_both = isa::setrwc::release_bank(0) | isa::setrwc::release_bank(1);

Code sum_into(uint32_t block, MathMode mode = stay) {
  return tensix({isa::mvmul::encode(mode) | isa::mvmul::dst_row.put(block * isa::block_rows)});
}

Code sums_in_turn(uint32_t count, uint32_t blocks) {
  return each(count, [&](uint32_t index) { return sum_into(index % blocks); });
}

// The matrix unit has all four banks of Src, and keeps them.
Loop multiplying(const Code& body, double operations, const Code& setup = {}) {
  return {.setup = set_up_math(true) + setup,
          .body = body,
          .operations = operations,
          .helpers = {{hw::Hart::trisc0, repeat(2, give_banks())}}};
}

Loop phases_back_to_back() {
  const auto block = [](uint32_t index) {
    return repeat(2, sum_into(index, next_phase)) + sum_into(index, first_phase);
  };
  return multiplying(each(8, block), 24);
}

Loop turning_banks() {
  const auto four = [](uint32_t group) {
    return each(4, [&](uint32_t index) { return sum_into(group % 2 * 4 + index); }) + tensix({release_both});
  };
  return multiplying(each(4, four), 16);
}

Loop fed_by_unpackers() {
  return {.setup = set_up_math(),
          .body = sums_in_turn(16, 8) + tensix({release_both}),
          .operations = 16,
          .helpers = {{hw::Hart::trisc0, for_ever(give_banks())}}};
}

// Eight MVMULs in replays of `length`, and a SETRWC; all that twice.
Loop replays_of(uint32_t length) {
  const Code recording =
      push(isa::replay::record(0, length)) + repeat(length, push(isa::mvmul::encode(next_block)));
  const Code nine =
      repeat(8 / length, tensix({isa::replay::play(0, length)})) + tensix({isa::setrwc::zero_all});
  return multiplying(repeat(2, nine), 18, recording);
}

Loop sums_then_vector_loads(uint32_t first_row) {
  const auto load = [&](uint32_t index) {
    return tensix({isa::sfpu::load(index % 4, first_row + 4 * index, stay)});
  };
  return multiplying(sums_in_turn(8, 8) + each(8, load), 8);
}

Loop sum_then_its_load() {
  return multiplying(
      repeat(4, sum_into(0) + repeat(4, tensix({isa::nop})) + tensix({isa::sfpu::load(0, 0, stay)})), 4);
}

Loop nops_in_a_loop(uint32_t count) {
  return {.body = repeat(count, tensix({isa::nop})), .operations = 1.0 * count};
}

}  // namespace

std::vector<Probe> matrix_probes() {
  using enum Use;
  ProbeList list{"matrix unit", "sims/probes/FPU.md"};
  list.add(fitted, "a NOP in a loop of 2", 1.5, nops_in_a_loop(2));
  list.add(fitted, "a NOP in a loop of 16", 1, nops_in_a_loop(16));
  list.add(fitted, "summing into one block of Dst again", 6, multiplying(sums_in_turn(24, 1), 24));
  list.add(check, "summing into 2 blocks in turn", 3, multiplying(sums_in_turn(24, 2), 24));
  list.add(set_aside, "summing into 4 blocks in turn", 1.5, multiplying(sums_in_turn(24, 4), 24));
  list.add(check, "summing into 8 blocks in turn", 1, multiplying(sums_in_turn(24, 8), 24));
  list.add(set_aside, "three phases in a row on each block", 4.33, phases_back_to_back());
  list.add(check, "changing banks of Src every 4 sums", 1.25, turning_banks());
  list.add(set_aside, "new banks from the unpackers every 16 sums", 1.06, fed_by_unpackers());
  list.add(set_aside, "sums in replays of 2", 1.33, replays_of(2));
  list.add(check, "sums in replays of 8", 1, replays_of(8));
  list.add(check, "8 sums, 8 vector loads of the other half", 2, sums_then_vector_loads(isa::dst_rows / 2));
  list.add(fitted, "8 sums, 8 vector loads of the same half", 3.5, sums_then_vector_loads(64));
  list.add(check, "a sum, 4 NOPs and a vector load of it", 10.5, sum_then_its_load());
  return list.take();
}

}  // namespace fttt::bench::in_core
