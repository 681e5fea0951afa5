#include "runtime/library/routines.hpp"

#include <bit>
#include <numbers>

namespace fttt::library {
namespace {

using hw::tensix::encode;
using hw::tensix::Opcode;
using hw::tensix::opcode_of;

constexpr float log2_e = std::numbers::log2e_v<float>;
constexpr float biased_rounder = rounder + 127;

// Erratum: these do not wait for a multiply or an add to write a register that they read (SFPMAD.md).
bool misses_result(uint32_t word, uint32_t target) {
  const bool as_c = sfpu::c.get(word) == target, as_d = sfpu::d.get(word) == target;
  const Opcode code = opcode_of(word);
  if (code == Opcode::sfpswap || code == Opcode::sfpshft2) return as_c || as_d;
  return (code == Opcode::sfpiadd || code == Opcode::sfpshft) && as_d;
}

}  // namespace

Routine& Routine::word(uint32_t word) {
  if (!words_.empty() && opcode_of(words_.back()) == Opcode::sfpmad &&
      misses_result(word, sfpu::d.get(words_.back())))
    words_.push_back(sfpu::nop);
  words_.push_back(word);
  return *this;
}

Routine& Routine::then(const Routine& other) {
  for (const uint32_t next : other.words_) word(next);
  return *this;
}

Routine& Routine::load(uint32_t to, uint32_t address) {
  return word(sfpu::load(to, address, abi::vector::address_mode));
}

Routine& Routine::store(uint32_t from, uint32_t address) {
  return word(sfpu::store(from, address, abi::vector::address_mode));
}

Routine& Routine::load_bits(uint32_t to, uint32_t address) {
  return word(encode<Opcode::sfpload>(to, address, sfpu::as_bits, abi::vector::address_mode));
}

Routine& Routine::store_bits(uint32_t from, uint32_t address) {
  return word(sfpu::store(from, address, abi::vector::address_mode, sfpu::as_bits));
}

Routine& Routine::set_bits(uint32_t to, uint32_t bits) {
  word(sfpu::set_high(to, bits));
  return (bits & 0xFFFF) != 0 ? word(sfpu::set_low(to, bits)) : *this;
}

Routine& Routine::set(uint32_t to, float value) { return set_bits(to, std::bit_cast<uint32_t>(value)); }

Routine& Routine::set_constants(std::initializer_list<float> values) {
  uint32_t target = reg::constant(0);
  for (const float value : values) set(reg::x, value).word(sfpu::set_constant(target++)).word(sfpu::nop);
  return *this;
}

Routine& Routine::add_integers(uint32_t to, uint32_t other) {
  return word(encode<Opcode::sfpiadd>(to, other, 0, sfpu::keep_lanes));
}

Routine& Routine::subtract_from_integer(uint32_t to, uint32_t other) {
  return word(encode<Opcode::sfpiadd>(to, other, 0, sfpu::subtract_d | sfpu::keep_lanes));
}

Routine& Routine::integer_to_float(uint32_t to, uint32_t from) {
  return word(encode<Opcode::sfpcast>(to, from, 0));
}

Routine& Routine::even_columns(uint32_t to) {
  return word(sfpu::shift_left(to, sfpu::twice_lane, 28)).word(sfpu::shift_left(to, to, -28));
}

Routine& Routine::if_greater(uint32_t left, uint32_t right) {
  return word(encode<Opcode::sfpgt>(left, right, sfpu::compare_to_lanes));
}

Routine& Routine::fold(Fold fold, uint32_t to, uint32_t other) {
  if (fold == Fold::sum) return add(to, to, other);
  return fold == Fold::maximum ? sort(other, to) : sort(to, other);
}

Routine& Routine::fold_lanes(Fold fold, uint32_t target) {
  for (uint32_t distance = sfpu::row_lanes / 2; distance != 0; distance /= 2) {
    for (uint32_t moved = 0; moved < distance; moved++)
      word(sfpu::rotate(reg::t1, moved == 0 ? target : reg::t1));
    this->fold(fold, target, reg::t1);
  }
  return *this;
}

// exp x = 2^k exp r, with a polynomial of degree five for exp r. A shift turns k + 127 into 2^k, which is 0
// or infinite at the ends. The constants load in the cycles that a multiply would leave empty.
Routine& Routine::exponential() {
  using namespace reg;
  constexpr float ln2_high = 0.69140625F, ln2_low = 0.00174093056F;
  set(t1, -88.F).sort(t1, x).set(t1, 89.F).sort(x, t1).set(t1, log2_e).set(t2, biased_rounder);
  multiply_add(t3, x, t1, t2).set(t1, ln2_high).subtract(t2, t3, t2).word(sfpu::shift_left(t3, t3, 23));
  multiply_add(x, t2, t1, x, sfpu::negate_product).set(t1, ln2_low);
  multiply_add(x, t2, t1, x, sfpu::negate_product).set(t1, 0.00830078125F);
  set(t2, 0.04189049F).multiply_add(t1, t1, x, t2).set(t2, 0.1666725F).multiply_add(t1, t1, x, t2);
  set(t2, 0.49999229F).multiply_add(t1, t1, x, t2).multiply_add(t1, t1, x, one).multiply_add(t1, t1, x, one);
  return multiply(x, t1, t3);
}

// With y the estimate and e = 1 - x y, it is y + y (e + e^2 + e^3). The sort turns the NaN of 0 times
// infinity into 1.
Routine& Routine::reciprocal() {
  using namespace reg;
  word(sfpu::estimate_reciprocal(t1, x)).multiply_add(t2, x, t1, one, sfpu::negate_product);
  multiply_add(t3, t2, t2, t2).multiply_add(t3, t3, t2, t2).sort(t3, one);
  return multiply_add(x, t1, t3, t1);
}

// An estimate from the bit pattern, and three steps of Newton's method.
Routine& Routine::reciprocal_root() {
  using namespace reg;
  set(t3, 0.5F).multiply(t1, x, t3).word(sfpu::shift_left(x, x, -1)).set_bits(t2, 0x5F37'0000);
  subtract_from_integer(x, t2);
  for (int step = 0; step < 3; step++)
    multiply(t2, t1, x).multiply_add(t2, t2, x, t3, sfpu::negate_product).multiply_add(x, x, t2, x);
  return *this;
}

// From -88 down, 1 + exp(-a) is so large that the estimate of its reciprocal is zero.
Routine swiglu_constants() { return Routine{}.set_constants({-88, log2_e, biased_rounder, 0.69314698F}); }

// The front of the work makes a vector's divisor, 1 + 2^k 2^f, with a quintic for 2^f. The back divides by
// it. The body has one vector's back between the words of the next one's front, so that no word waits for
// another.
VectorLoop swiglu_loop(uint32_t b_address, uint32_t vectors) {
  using namespace reg;
  constexpr uint32_t least = constant(0), to_base_2 = constant(1), rounding = constant(2),
                     linear = constant(3);
  constexpr uint32_t square = kept(1), cube = kept(2), fourth = kept(3);
  constexpr uint32_t f = x, power = t1, sum = t2, e = t3, y = kept(0);
  constexpr uint32_t both_negated = sfpu::negate_product | sfpu::negate_addend;
  const auto write = [&](Routine& front, uint32_t next, Routine& back, uint32_t address) {
    front.load(f, next).set(sum, 87).sort(least, f).sort(f, sum);
    front.multiply_add(power, f, to_base_2, rounding, sfpu::negate_product);
    back.word(sfpu::estimate_reciprocal(y, e));
    front.subtract(sum, power, rounding);
    back.multiply_add(e, e, y, one, sfpu::negate_product);
    front.multiply_add(f, f, to_base_2, sum, both_negated);
    back.multiply_add(e, e, e, e);
    front.set(sum, 0x1.5Cp-10F).multiply_add(sum, sum, f, fourth);
    back.multiply_add(y, y, e, y);
    front.multiply_add(sum, sum, f, cube);
    back.load(e, address);
    front.multiply_add(sum, sum, f, square);
    back.multiply(y, y, e);
    front.multiply_add(sum, sum, f, linear);
    back.load(e, b_address + address);
    front.multiply_add(sum, sum, f, one).word(sfpu::shift_left(power, power, 23));
    back.multiply(y, y, e);
    front.multiply_add(e, sum, power, one);
    back.store(y, address);
  };
  VectorLoop loop{.stride = odd_columns};
  loop.before.set(square, 0.24022237F).set(cube, 0.05550712F).set(fourth, 0.00967183F);
  write(loop.before, 0, loop.after, (vectors - 1) * odd_columns);
  write(loop.body, odd_columns, loop.body, 0);
  return loop;
}

}  // namespace fttt::library
