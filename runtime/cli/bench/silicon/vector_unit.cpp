// Probes of the vector unit.
#include "runtime/cli/bench/silicon/core_probes.hpp"
#include "runtime/cli/bench/silicon/setups.hpp"

namespace fttt::bench::in_core {
namespace {

namespace sfpu = isa::sfpu;

// As a multiply-add: times one, plus zero.
constexpr uint32_t multiplied(uint32_t to, uint32_t from) {
  return sfpu::multiply_add(to, from, sfpu::one, sfpu::zero);
}

Loop on_vector_unit(const Code& body) {
  constexpr uint32_t fp32_one = 0x3F80'0000;
  const auto fill = [](uint32_t index) { return tensix({sfpu::set_high(index, fp32_one)}); };
  return {.setup = set_up_math() + each(sfpu::general_registers, fill), .body = body, .operations = 16};
}

Loop sixteen_of(std::initializer_list<uint32_t> words) { return on_vector_unit(repeat(16, tensix(words))); }

}  // namespace

std::vector<Probe> vector_probes() {
  using enum Use;
  constexpr uint32_t move_0_to_4 = isa::encode<isa::Opcode::sfpmov>(4, 0, 0);
  constexpr uint32_t move_5_to_6 = isa::encode<isa::Opcode::sfpmov>(6, 5, 0);
  ProbeList list{"vector unit", "sims/probes/SFPU.md"};
  list.add(check, "a load", 1, sixteen_of({sfpu::load(4, 0, stay)}));
  list.add(check, "a chain of multiply-adds", 2, sixteen_of({multiplied(0, 0)}));
  list.add(
      set_aside, "four chains of multiply-adds", 1,
      on_vector_unit(each(16, [](uint32_t index) { return tensix({multiplied(index % 4, index % 4)}); })));
  list.add(check, "a multiply-add and a move of its result", 3, sixteen_of({multiplied(0, 1), move_0_to_4}));
  list.add(check, "a swap and a move", 3, sixteen_of({sfpu::sort(2, 3), move_5_to_6}));
  list.add(set_aside, "a multiply-add, an SFPNOP and a swap", 4,
           sixteen_of({multiplied(0, 1), sfpu::nop, sfpu::sort(0, 3)}));
  list.add(check, "a reciprocal and a multiply-add", 2,
           sixteen_of({sfpu::estimate_reciprocal(0, 1), multiplied(4, 0)}));
  // The published loop stores where it loads, which the fake reports as a hazard.
  list.add(set_aside, "a load, a multiply-add and a store", 4,
           sixteen_of({sfpu::load(0, 0, stay), multiplied(0, 0), sfpu::store(0, isa::block_rows, stay)}));
  return list.take();
}

}  // namespace fttt::bench::in_core
