// Routines for the vector unit, composed word by word. A step runs one over rows of Dst; see abi::VectorStep.
//
// A register holds four rows of eight columns. At Dst address 4g those are the even columns of rows 4g to 4g
// + 3, and at 4g + 2 the odd ones.
#pragma once

#include <vector>

#include "firmware/abi/vector.hpp"

namespace fttt::library {

namespace sfpu = hw::tensix::sfpu;

namespace reg {
// The functions below work on `x`, and spoil the three after it. The other four are left to their callers.
enum : uint32_t { x, t1, t2, t3, first_kept, zero = sfpu::zero, one = sfpu::one };
constexpr uint32_t kept(uint32_t index) { return first_kept + index; }
// There are four. Only the first can be the low side of a sort.
constexpr uint32_t constant(uint32_t index) { return sfpu::first_constant + index; }
}  // namespace reg

inline constexpr uint32_t odd_columns =
    2;  // From the address of a group's even columns to that of its odd ones.

// Adding this to a small number rounds that to an integer, and leaves it in the lowest bits.
inline constexpr float rounder = 0x1.8p23F;

enum class Fold : uint8_t { sum, maximum, minimum };

// Each call adds words, and a pause wherever the hardware would miss that one word needs the result of the
// last.
class Routine {
 public:
  const std::vector<uint32_t>& words() const { return words_; }

  Routine& word(uint32_t word);
  Routine& then(const Routine& other);

  Routine& load(uint32_t to, uint32_t address);
  Routine& store(uint32_t from, uint32_t address);
  // For integers, which a store as FP32 would take for denormals, and flush.
  Routine& load_bits(uint32_t to, uint32_t address);
  Routine& store_bits(uint32_t from, uint32_t address);
  Routine& store_both(uint32_t from, uint32_t address) {
    return store(from, address).store(from, address + odd_columns);
  }

  Routine& set_bits(uint32_t to, uint32_t bits);
  Routine& set(uint32_t to, float value);
  // Sets the constant registers, from the first on. It spoils x.
  Routine& set_constants(std::initializer_list<float> values);
  Routine& copy(uint32_t to, uint32_t from) { return add_integer(to, from, 0); }
  Routine& add_integer(uint32_t to, uint32_t from, int32_t amount) {
    return word(sfpu::add_integer(to, from, amount));
  }
  Routine& add_integers(uint32_t to, uint32_t other);
  Routine& subtract_from_integer(uint32_t to, uint32_t other);  // to = other - to
  Routine& integer_to_float(uint32_t to, uint32_t from);
  // Each lane's column in a face, as an integer: 0, 2 and so on to 14.
  Routine& even_columns(uint32_t to);

  Routine& multiply_add(uint32_t to, uint32_t a, uint32_t b, uint32_t c, uint32_t negate = 0) {
    return word(sfpu::multiply_add(to, a, b, c, negate));
  }
  Routine& add(uint32_t to, uint32_t a, uint32_t b) { return multiply_add(to, a, reg::one, b); }
  Routine& subtract(uint32_t to, uint32_t a, uint32_t b) {
    return multiply_add(to, a, reg::one, b, sfpu::negate_addend);
  }
  Routine& multiply(uint32_t to, uint32_t a, uint32_t b) { return multiply_add(to, a, b, reg::zero); }
  Routine& sort(uint32_t low, uint32_t high) { return word(sfpu::sort(low, high)); }

  // What follows, up to all_lanes(), happens only in the lanes for which this holds.
  Routine& if_at_most(uint32_t left, uint32_t right) { return word(sfpu::only_if_at_most(left, right)); }
  Routine& if_greater(uint32_t left, uint32_t right);
  Routine& all_lanes() { return word(sfpu::enable_all_lanes); }

  // Folds `other` into `to`, and may spoil `other`.
  Routine& fold(Fold fold, uint32_t to, uint32_t other);
  // Gives all eight lanes of each row their fold, with the same bits. It spoils t1.
  Routine& fold_lanes(Fold fold, uint32_t target);

  // Within 2e-7. It is 0 from -87.5 down, and infinite from 88.5 up and for a NaN.
  Routine& exponential();
  // Within 1e-7 up to 2^100, and 6e-3 above. It is 0 for a NaN.
  Routine& reciprocal();
  // Within 1e-7, for positive normal numbers only.
  Routine& reciprocal_root();

 private:
  std::vector<uint32_t> words_;
};

// The body runs `count` times, and its addresses move on by `stride` each time. Those of the other two do
// not.
struct VectorLoop {
  Routine before{}, body{}, after{};
  uint32_t stride = 0;
};

// The loop replaces `vectors` of a, from address 0 on, with b a / (1 + exp(-a)). Its count is
// one less than that. It needs these constants.
Routine swiglu_constants();
VectorLoop swiglu_loop(uint32_t b_address, uint32_t vectors);

}  // namespace fttt::library
