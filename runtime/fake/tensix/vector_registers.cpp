#include "runtime/fake/tensix/vector_registers.hpp"

#include <bit>
#include <random>

namespace fttt::fake::tensix {
namespace {

Lanes in_every_lane(uint32_t value) {
  Lanes lanes;
  lanes.fill(value);
  return lanes;
}

template <class Function>
Lanes for_lanes(Function function) {
  Lanes lanes;
  for (uint32_t lane = 0; lane < sfpu::lanes; ++lane) lanes[lane] = function(lane);
  return lanes;
}

constexpr bool is_negative(uint32_t bits) { return (bits & fp32::sign) != 0; }
constexpr uint32_t signed_immediate(uint32_t word) { return (sfpu::imm12.get(word) ^ 0x800) - 0x800; }

// An unsigned number that orders as sign and magnitude do.
constexpr uint32_t rank_of(uint32_t bits) { return is_negative(bits) ? ~bits : bits | fp32::sign; }

constexpr uint32_t with_exponent(uint32_t bits, uint32_t exponent) {
  return (bits & ~fp32::exponent.mask()) | fp32::exponent.put(exponent);
}

constexpr uint32_t shift_lane(uint32_t bits, uint32_t left, bool is_signed) {
  if (!is_negative(left)) return bits << left % 32;
  return is_signed ? static_cast<int32_t>(bits) >> -left % 32 : bits >> -left % 32;
}

// The reciprocal of the middle of the interval that the top seven bits of the fraction name.
constexpr uint32_t reciprocal_estimate(uint32_t bits) {
  constexpr uint32_t exponent_sum = 2 * fp32::bias - 1;
  const uint32_t sign = bits & fp32::sign, exponent = fp32::exponent.get(bits);
  if (exponent == 0) return sign | fp32::infinity;
  if (exponent >= exponent_sum) return sign;
  const uint32_t twice_middle = 257 + 2 * (fp32::fraction.get(bits) >> 16);
  const uint32_t significand = (65536 + twice_middle / 2) / twice_middle;
  return sign | fp32::exponent.put(exponent_sum - exponent) | fp32::fraction.put(significand << 16);
}

// From sign and magnitude. Ties go to even, whatever the host's rounding mode.
constexpr uint32_t integer_to_float(uint32_t bits) {
  const uint32_t sign = bits & fp32::sign, size = bits & ~fp32::sign;
  if (size == 0) return sign;
  const uint32_t width = std::bit_width(size);
  const uint64_t wide = uint64_t{size} << (32 - width);  // 24 bits to keep, and 8 to round away.
  return sign | (fp32::exponent.put(fp32::bias + width - 2) + ((wide + 0x7F + (wide >> 8 & 1)) >> 8));
}

}  // namespace

VectorRegisters::VectorRegisters(uint64_t seed) {
  std::minstd_rand random{static_cast<uint32_t>(~seed ^ seed >> 32)};
  const auto garbage = [&](uint32_t /*lane*/) { return static_cast<uint32_t>(random() * 0x9E37'79B9); };
  for (Lanes& lanes : registers_) lanes = for_lanes(garbage);
  enabled_ = garbage(0);
  registers_[sfpu::general_registers] = in_every_lane(0x3F56'594B);  // LReg.md: about 0.8373.
  registers_[sfpu::zero] = in_every_lane(0);
  registers_[sfpu::one] = in_every_lane(fp32::one);
  registers_[sfpu::twice_lane] = for_lanes([](uint32_t lane) { return 2 * lane; });
}

void VectorRegisters::write(uint32_t index, const Lanes& values) {
  if (index >= sfpu::general_registers) return;
  if (enabled_ == all_lanes) {
    registers_[index] = values;
  } else {
    arithmetic_.merge(values, enabled_, registers_[index]);
  }
}

template <class Function>
void VectorRegisters::compute(uint32_t word, Function function) {
  const Lanes &c = registers_[sfpu::c.get(word)], &d = registers_[sfpu::d.get(word)];
  write(sfpu::d.get(word), for_lanes([&](uint32_t lane) { return function(c[lane], d[lane]); }));
}

template <class Condition>
void VectorRegisters::keep_lanes(uint32_t word, Condition condition) {
  const Lanes &c = registers_[sfpu::c.get(word)], &d = registers_[sfpu::d.get(word)];
  uint32_t kept = 0;
  for (uint32_t lane = 0; lane < sfpu::lanes; ++lane) kept |= uint32_t{condition(c[lane], d[lane])} << lane;
  enabled_ &= kept;
}

template <class Condition>
void VectorRegisters::compare(uint32_t word, Condition condition) {
  if (sfpu::mod.get(word) == sfpu::compare_to_lanes) return keep_lanes(word, condition);
  compute(word, [&](uint32_t c, uint32_t d) { return condition(c, d) ? ~0U : 0U; });
}

void VectorRegisters::load_immediate(uint32_t word) {
  const uint32_t index = sfpu::moved.get(word), value = sfpu::value.get(word);
  const auto set = [&](uint32_t bits, uint32_t kept = 0) {
    write(index, for_lanes([&](uint32_t lane) { return bits | (registers_[index][lane] & kept); }));
  };
  switch (sfpu::format.get(word)) {
    case sfpu::from_bf16:
      return set(value << 16);
    case sfpu::from_fp16:  // Zeros, denormals and infinities get the new bias like any other number.
      return set((value & 0x8000) << 16 | (((value & 0x7FFF) << 13) + fp32::exponent.put(fp32::bias - 15)));
    case sfpu::from_unsigned:
      return set(value);
    case sfpu::from_signed:
      return set((value ^ 0x8000) - 0x8000);
    case sfpu::high_half:
      return set(value << 16, 0xFFFF);
    default:
      return set(value, 0xFFFF'0000);
  }
}

void VectorRegisters::add_integers(uint32_t word) {
  const uint32_t mod = sfpu::mod.get(word), immediate = signed_immediate(word);
  compute(word, [=](uint32_t c, uint32_t d) {
    if ((mod & sfpu::add_immediate) != 0) return c + immediate;
    return (mod & sfpu::subtract_d) != 0 ? c - d : c + d;
  });
  if ((mod & sfpu::keep_lanes) != 0) return;
  keep_lanes(word,
             [=](uint32_t, uint32_t sum) { return is_negative(sum) == ((mod & sfpu::invert_lanes) == 0); });
}

void VectorRegisters::swap(uint32_t word) {
  const Lanes c = registers_[sfpu::c.get(word)], d = registers_[sfpu::d.get(word)];
  const bool always = sfpu::mod.get(word) == sfpu::swap_always;
  const auto swaps = [&](uint32_t lane) { return always || rank_of(c[lane]) < rank_of(d[lane]); };
  write(sfpu::c.get(word), for_lanes([&](uint32_t lane) { return swaps(lane) ? d[lane] : c[lane]; }));
  write(sfpu::d.get(word), for_lanes([&](uint32_t lane) { return swaps(lane) ? c[lane] : d[lane]; }));
}

void VectorRegisters::move_along_rows(uint32_t word) {
  const Lanes& c = registers_[sfpu::c.get(word)];
  const bool wraps = sfpu::mod.get(word) == sfpu::rotate_row;
  const auto moved = [&](uint32_t lane) {
    if (lane % sfpu::row_lanes != 0) return c[lane - 1];
    return wraps ? c[lane + sfpu::row_lanes - 1] : 0;
  };
  write(sfpu::d.get(word), for_lanes(moved));
}

void VectorRegisters::transpose() {
  const auto before = registers_;
  for (uint32_t index = 0; index < sfpu::general_registers; ++index) {
    const uint32_t row = index % sfpu::group_rows, first = index - row;
    const auto moved = [&](uint32_t lane) {
      return before[first + lane / sfpu::row_lanes][row * sfpu::row_lanes + lane % sfpu::row_lanes];
    };
    write(index, for_lanes(moved));
  }
}

void VectorRegisters::execute(uint32_t word) {
  using enum hw::tensix::Opcode;
  const uint32_t mod = sfpu::mod.get(word), target = sfpu::d.get(word), immediate = signed_immediate(word);
  const Lanes &a = registers_[sfpu::a.get(word)], &b = registers_[sfpu::b.get(word)];
  const Lanes &c = registers_[sfpu::c.get(word)], &d = registers_[target];
  const auto bf16_immediate = [word] { return in_every_lane(sfpu::imm16.get(word) << 16); };
  const auto set_each = [&](auto function) { write(target, for_lanes(function)); };

  switch (hw::tensix::opcode_of(word)) {
    case sfpmad:
    case sfpadd:
    case sfpmul:
      return write(target, arithmetic_.multiply_add(a, b, c, mod));
    case sfpmuli:
      return write(target, arithmetic_.multiply_add(bf16_immediate(), d, registers_[sfpu::zero], 0));
    case sfpaddi:
      return write(target, arithmetic_.multiply_add(bf16_immediate(), registers_[sfpu::one], d, 0));
    case sfparecip:
      return set_each([&](uint32_t lane) { return reciprocal_estimate(c[lane]); });

    case sfpdivp2:  // Mod 1 adds to the exponent of a finite number, and mod 0 replaces it.
      return set_each([&](uint32_t lane) {
        const uint32_t exponent = fp32::exponent.get(c[lane]);
        if (mod == 0) return with_exponent(c[lane], immediate);
        return exponent == fp32::top_exponent ? c[lane] : with_exponent(c[lane], exponent + immediate);
      });
    case sfpexexp:
      return set_each(
          [&](uint32_t lane) { return fp32::exponent.get(c[lane]) - (mod == 0 ? fp32::bias : 0); });
    case sfpexman:
      return set_each(
          [&](uint32_t lane) { return fp32::fraction.get(c[lane]) | (mod == 0 ? fp32::leading_one : 0); });
    case sfpsetexp:  // By mod: from D's low bits, from the immediate, or from D's exponent.
      return set_each([&](uint32_t lane) {
        return with_exponent(c[lane], mod == 1   ? immediate
                                      : mod == 2 ? fp32::exponent.get(d[lane])
                                                 : d[lane]);
      });
    case sfpsetsgn:
      return set_each([&](uint32_t lane) {
        return (c[lane] & ~fp32::sign) | (mod == 1 ? immediate << 31 : d[lane] & fp32::sign);
      });
    case sfpabs:  // Mod 0 is for two's complement. Mod 1 is for floats, and leaves NaNs alone.
      return set_each([&](uint32_t lane) {
        if (mod == 0) return is_negative(c[lane]) ? -c[lane] : c[lane];
        return (c[lane] & ~fp32::sign) > fp32::infinity ? c[lane] : c[lane] & ~fp32::sign;
      });
    case sfpcast:  // Mod 3 goes between sign and magnitude and two's complement, in either direction.
      return set_each([&](uint32_t lane) {
        if (mod == 0) return integer_to_float(c[lane]);
        return is_negative(c[lane]) ? -c[lane] | fp32::sign : c[lane];
      });

    case sfpiadd:
      return add_integers(word);
    case sfpmul24:  // Mod 1 gives the high 23 bits.
      return set_each([&](uint32_t lane) {
        const uint64_t product = uint64_t{fp32::fraction.get(a[lane])} * fp32::fraction.get(b[lane]);
        return fp32::fraction.get(mod == 1 ? product >> 23 : product);
      });
    case sfpshft:
      return set_each([&](uint32_t lane) {
        return shift_lane((mod & sfpu::shift_c) != 0 ? c[lane] : d[lane],
                          (mod & sfpu::shift_by_immediate) != 0 ? immediate : c[lane],
                          (mod & sfpu::shift_signed) != 0);
      });
    case sfpand:
      return set_each([&](uint32_t lane) { return c[lane] & (mod == 1 ? b : d)[lane]; });
    case sfpor:
      return set_each([&](uint32_t lane) { return c[lane] | (mod == 1 ? b : d)[lane]; });
    case sfpxor:
      return set_each([&](uint32_t lane) { return c[lane] ^ d[lane]; });
    case sfpnot:
      return set_each([&](uint32_t lane) { return ~c[lane]; });
    case sfplz:  // Mod 4 ignores the sign.
      return set_each(
          [&](uint32_t lane) { return std::countl_zero(mod == 4 ? c[lane] & ~fp32::sign : c[lane]); });

    case sfploadi:
      return load_immediate(word);
    case sfpmov:  // Mod 1 negates, and mod 2 writes disabled lanes too.
      if (mod == 2) registers_[target] = c;
      return set_each([&](uint32_t lane) { return mod == 1 ? c[lane] ^ fp32::sign : c[lane]; });
    case sfpconfig:
      if (target <= sfpu::last_constant) registers_[target] = registers_[0];
      return;
    case sfpswap:
      return swap(word);
    case sfpshft2:
      return move_along_rows(word);
    case sfptransp:
      return transpose();

    case sfple:
      return compare(word, [](uint32_t right, uint32_t left) { return rank_of(left) <= rank_of(right); });
    case sfpgt:
      return compare(word, [](uint32_t right, uint32_t left) { return rank_of(left) > rank_of(right); });
    case sfpsetcc:  // Mod 0 keeps negative lanes and mod 2 those that are not zero; 4 and 6 keep the others.
      return keep_lanes(word, [=](uint32_t bits, uint32_t) {
        return ((mod & 2) != 0 ? bits != 0 : is_negative(bits)) == (mod < 4);
      });
    case sfpencc:
      enabled_ = all_lanes;
      return;
    default:
      return;
  }
}

}  // namespace fttt::fake::tensix
