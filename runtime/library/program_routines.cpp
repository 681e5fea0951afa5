#include "runtime/library/program_routines.hpp"

namespace fttt::library {
namespace {

using pto::Comparison;
using pto::Element;
using pto::Function;

class ElementRoutine : public Routine {
 public:
  static constexpr uint32_t x = reg::x, t1 = reg::t1, t2 = reg::t2, t3 = reg::t3;
  static constexpr uint32_t b = operand_registers[1], c = operand_registers[2], saved = reg::kept(2);
  static constexpr uint32_t sign_bit = 0x8000'0000, infinity_bits = 0x7F80'0000;

  ElementRoutine() = default;
  explicit ElementRoutine(Routine start) : Routine{std::move(start)} {}

  void magnitude(uint32_t to, uint32_t from) {
    word(sfpu::shift_left(to, from, 1)).word(sfpu::shift_left(to, to, -1));
  }

  // These three spoil t1.
  void flip(uint32_t target, uint32_t bits) {
    set_bits(t1, bits).word(hw::tensix::encode<hw::tensix::Opcode::sfpxor>(target, t1));
  }
  Routine& if_negative(uint32_t value) { return set_bits(t1, sign_bit).if_at_most(value, t1); }
  Routine& if_above(uint32_t value, float limit) { return set(t1, limit).if_greater(value, t1); }

  // It spoils t1 and t2.
  Routine& if_nan(uint32_t value) {
    magnitude(t2, value);
    return set_bits(t1, infinity_bits).if_greater(t2, t1);
  }

  // target = from - target.
  void subtract_from(uint32_t target, uint32_t from) {
    word(hw::tensix::encode<hw::tensix::Opcode::sfpiadd>(target, from, 0,
                                                         sfpu::subtract_d | sfpu::keep_lanes));
  }

  // Adding -0 keeps the sign of a zero product.
  Routine& scale(uint32_t target, uint32_t by) {
    return multiply_add(target, target, by, reg::zero, sfpu::negate_addend);
  }

  void canonical_nan() { if_nan(x).set_bits(x, quiet_nan_bits).all_lanes(); }

  void round_to_bf16() {
    canonical_nan();
    word(sfpu::shift_left(t1, x, 15)).word(sfpu::shift_left(t1, t1, -31)).add_integers(x, t1);
    set_bits(t1, 0x7FFF)
        .add_integers(x, t1)
        .word(sfpu::shift_left(x, x, -16))
        .word(sfpu::shift_left(x, x, 16));
  }

  // By halves, since the hardware converts only 31 bits of magnitude.
  void convert_integer(bool is_signed) {
    word(sfpu::shift_left(b, x, -16)).integer_to_float(b, b);
    word(sfpu::shift_left(x, x, 16)).word(sfpu::shift_left(x, x, -16)).integer_to_float(x, x).set(t2, 65536);
    if (is_signed) if_above(b, 32767).subtract(b, b, t2).all_lanes();
    multiply_add(x, b, t2, x);
  }

  void extreme(Fold which) {
    if_nan(x).copy(x, b).all_lanes();
    if_nan(b).copy(b, x).all_lanes().fold(which, x, b);
    canonical_nan();
  }

  // The plain routine overflows too soon, so a large argument gives up 32 first.
  void exp() {
    constexpr float exp_32 = 7.8962960e13F;
    copy(saved, x).set(t2, 32);
    if_above(saved, 64).subtract(x, x, t2).all_lanes().exponential().set(t2, exp_32);
    if_above(saved, 64).multiply(x, x, t2).all_lanes();
    if_nan(saved).set_bits(x, quiet_nan_bits).all_lanes();
  }

  // The plain reciprocal is poor for a large divisor, so then both operands are scaled down.
  void divide() {
    magnitude(t2, b);
    set(c, 1);
    if_above(t2, 0x1p64F).set(c, 0x1p-64F).all_lanes().copy(saved, x).copy(x, b);
    scale(saved, c);
    scale(x, c).reciprocal();
    scale(x, saved);
    if_nan(b).set_bits(x, quiet_nan_bits).all_lanes();
  }

  // The plain routine halves its argument, so a small one is scaled up.
  void rsqrt() {
    copy(saved, x).set(b, 0x1p32F);
    if_above(saved, 0x1p-64F).set(b, 1).all_lanes().multiply(x, x, b).multiply(x, x, b);
    reciprocal_root().multiply(x, x, b);
    set_bits(t1, infinity_bits).if_at_most(t1, saved).set(x, 0).all_lanes();
    if_negative(saved).set_bits(x, quiet_nan_bits).all_lanes();
    magnitude(t2, saved);
    set(t1, 0x1p-126F).if_greater(t1, t2).word(sfpu::estimate_reciprocal(x, saved)).all_lanes();
    if_nan(saved).set_bits(x, quiet_nan_bits).all_lanes();
  }

  // The hardware orders sign and magnitude, and puts -0 before +0.
  void make_comparable(uint32_t target, Element element) {
    if (pto::is_float(element)) {
      magnitude(t1, target);
      if_at_most(t1, reg::zero).set(target, 0).all_lanes();
      return;
    }
    if (element == Element::u32) flip(target, sign_bit);
    if_negative(target);
    flip(target, ~sign_bit);
    all_lanes();
  }

  void compare(Comparison comparison, Element element) {
    const uint32_t otherwise = comparison == Comparison::not_equal ? 1 : 0;
    make_comparable(x, element);
    make_comparable(b, element);
    set_bits(t3, otherwise);
    if (comparison == Comparison::less) {
      if_greater(b, x);
    } else if (comparison == Comparison::greater) {
      if_greater(x, b);
    } else {
      if (comparison != Comparison::greater_equal) if_at_most(x, b);
      if (comparison != Comparison::less_equal) if_at_most(b, x);
    }
    set_bits(t3, 1 - otherwise).all_lanes();
    if (pto::is_float(element)) {
      for (const uint32_t operand : {x, b}) if_nan(operand).set_bits(t3, otherwise).all_lanes();
    }
    copy(x, t3);
  }

  // Returns whether the result may have more bits than its operands had.
  bool apply(Function function, Comparison comparison, Element from, Element to) {
    const bool is_float = pto::is_float(from);
    switch (function) {
      case Function::copy:
        if (!is_float && from != to) convert_integer(from == Element::s32);
        return from != to;
      case Function::add:
        is_float ? add(x, x, b) : add_integers(x, b);
        return true;
      case Function::subtract:
        if (!is_float) subtract_from(b, x);
        is_float ? subtract(x, x, b) : copy(x, b);
        return true;
      case Function::multiply:
        scale(x, b);
        return true;
      case Function::reciprocal:
        copy(b, x).set(x, 1);
        [[fallthrough]];
      case Function::divide:
        divide();
        return true;
      case Function::multiply_add:
        multiply_add(x, x, b, c);
        return true;
      case Function::exp_difference:
        subtract(x, x, b);
        if (to == Element::bf16) round_to_bf16();
        [[fallthrough]];
      case Function::exp:
        exp();
        return true;
      case Function::rsqrt:
        rsqrt();
        return true;
      case Function::maximum:
      case Function::arg_max:
        extreme(Fold::maximum);
        break;
      case Function::minimum:
        extreme(Fold::minimum);
        break;
      case Function::negate:
        flip(x, sign_bit);
        break;
      case Function::absolute:
        magnitude(x, x);
        break;
      case Function::relu:
        canonical_nan();
        set(t1, 0).sort(t1, x);
        break;
      case Function::compare:
        compare(comparison, from);
        break;
      case Function::select:
        if_at_most(x, reg::zero).copy(b, c).all_lanes().copy(x, b);
        break;
    }
    return false;
  }
};

}  // namespace

Routine function_routine(Function function, Comparison comparison, Element from, Element to) {
  ElementRoutine routine;
  if (routine.apply(function, comparison, from, to) && to == Element::bf16) routine.round_to_bf16();
  return routine;
}

Routine triangle_routine(bool upper, Element element) {
  ElementRoutine routine;
  routine.set_bits(ElementRoutine::b, 0);
  routine.compare(upper ? Comparison::greater_equal : Comparison::less_equal, Element::s32);
  if (pto::is_float(element)) routine.integer_to_float(reg::x, reg::x);
  return routine;
}

Routine negated_integer_routine() {
  ElementRoutine routine;
  routine.subtract_from(reg::x, reg::zero);
  return routine;
}

Routine winner_routine() {
  const auto [element, largest, column] = operand_registers;
  ElementRoutine routine;
  routine.set(reg::t3, 1).if_at_most(element, largest).if_at_most(largest, element);
  routine.copy(reg::t3, column).all_lanes();
  return routine.if_nan(largest).copy(reg::t3, column).all_lanes().copy(reg::x, reg::t3);
}

Routine& replace_nan(Routine& routine, uint32_t target, uint32_t bits) {
  return routine = ElementRoutine{routine}.if_nan(target).set_bits(target, bits).all_lanes();
}

}  // namespace fttt::library
