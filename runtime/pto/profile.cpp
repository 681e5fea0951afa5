#include "runtime/pto/profile.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace fttt::pto {
namespace {

constexpr uint32_t canonical_nan = 0x7FC0'0000;
constexpr uint32_t float_sign = 0x8000'0000;

// Every element is exactly a double.
double decoded(uint32_t word, Element element) {
  if (element == Element::s32) return static_cast<int32_t>(word);
  if (is_float(element)) return std::bit_cast<float>(word);
  return word;
}

uint32_t encoded(double value, Element element) {
  if (!is_float(element)) return static_cast<uint32_t>(static_cast<int64_t>(value));
  if (std::isnan(value)) return canonical_nan;
  return std::bit_cast<uint32_t>(element == Element::bf16 ? round_to_bf16(value) : static_cast<float>(value));
}

// A NaN loses to any number, and -0 is less than +0.
double extreme(double a, double b, bool maximum) {
  if (std::isnan(a)) return b;
  if (std::isnan(b)) return a;
  if (a == b) return std::signbit(a) == maximum ? b : a;
  return (a > b) == maximum ? a : b;
}

bool compares(Comparison comparison, double a, double b) {
  const std::array outcomes{a == b, a != b, (a < b), (a > b), a <= b, a >= b};
  return outcomes.at(static_cast<size_t>(comparison));
}

// C's own special values are PTO's here, the sign of a zero included.
uint32_t apply_function(const Compute& compute, const std::array<uint32_t, 3>& words) {
  const Element from = compute.operand_element(), to = compute.element;
  const double a = decoded(words[0], from), b = decoded(words[1], from), c = decoded(words[2], from);
  switch (compute.function) {
    case Function::copy:
      return from == to ? words[0] : encoded(a, to);
    case Function::add:
      return encoded(a + b, to);
    case Function::subtract:
      return encoded(a - b, to);
    case Function::multiply:
      return encoded(a * b, to);
    case Function::divide:
      return encoded(a / b, to);
    case Function::multiply_add:
      if (to == Element::bf16) return encoded(a * b + c, to);
      return encoded(std::fma(static_cast<float>(a), static_cast<float>(b), static_cast<float>(c)), to);
    case Function::maximum:
    case Function::arg_max:
      return encoded(extreme(a, b, true), from);
    case Function::minimum:
      return encoded(extreme(a, b, false), from);
    case Function::exp_difference:
      return encoded(std::exp(decoded(encoded(a - b, to), to)), to);
    case Function::negate:
      return words[0] ^ float_sign;
    case Function::absolute:
      return words[0] & ~float_sign;
    case Function::relu:
      return encoded(a <= 0 ? 0 : a, to);
    case Function::exp:
      return encoded(std::exp(a), to);
    case Function::reciprocal:
      return encoded(1 / a, to);
    case Function::rsqrt:
      return encoded(1 / std::sqrt(a), to);
    case Function::compare:
      return compares(compute.comparison, a, b) ? 1 : 0;
    case Function::select:
      return words[0] != 0 ? words[1] : words[2];
  }
  return canonical_nan;
}

// From the left, rounding at each step.
uint32_t reduce_row(const Compute& compute, std::span<const uint32_t> row) {
  const bool sums = compute.function == Function::add;
  uint32_t held = sums ? 0 : row[0];
  uint32_t winner = 0;
  for (uint32_t column = sums ? 0 : 1; column < row.size(); ++column) {
    const uint32_t next = apply_function(compute, {held, row[column], 0});
    if (next == row[column] && next != held) winner = column;
    held = next;
  }
  return compute.function == Function::arg_max ? winner : held;
}

class Elements {
 public:
  Elements(const Compute& compute, std::span<const Words> sources, const Point& point)
      : compute_{compute},
        sources_{sources},
        first_{evaluate(compute.values[0], point)},
        second_{evaluate(compute.values[1], point)} {}

  uint32_t at(int64_t row, int64_t column) const {
    switch (compute_.form) {
      case Form::row_reduce: {
        const size_t width = compute_.sources[0].columns;
        return reduce_row(compute_, std::span{sources_[0]}.subspan(row * width, width));
      }
      case Form::extract:
        return source(0, first_ + row, second_ + column);
      case Form::concatenate: {
        const uint32_t left = compute_.sources[0].columns;
        return column < left ? source(0, row, column) : source(1, row, column - left);
      }
      case Form::count:
        return static_cast<uint32_t>(advance(first_, second_ != 0 ? -1 : 1, column));
      case Form::triangle:
        return encoded((second_ != 0 ? column >= row + first_ : column <= row + first_) ? 1 : 0,
                       compute_.element);
      case Form::elementwise:
      case Form::scalar:
      case Form::row_expand:
      case Form::column_expand:
        break;
    }
    std::array<uint32_t, 3> words{};
    for (size_t ordinal = 0; ordinal < sources_.size(); ++ordinal) {
      const bool last = ordinal + 1 == sources_.size();
      words.at(ordinal) = source(ordinal, last && compute_.form == Form::column_expand ? 0 : row,
                                 last && compute_.form == Form::row_expand ? 0 : column);
    }
    if (compute_.form == Form::scalar) {
      const uint32_t shift = compute_.operand_element() == Element::bf16 ? 16 : 0;
      words.at(sources_.size()) = static_cast<uint32_t>(first_) << shift;
    }
    return apply_function(compute_, words);
  }

 private:
  uint32_t source(size_t ordinal, int64_t row, int64_t column) const {
    return sources_[ordinal][row * compute_.sources[ordinal].columns + column];
  }

  const Compute& compute_;
  std::span<const Words> sources_;
  int64_t first_, second_;  // The registers.
};

}  // namespace

// It is worked out in floating point so that the reference shares no rounding code with what it judges.
float round_to_bf16(double value) {
  if (!std::isfinite(value) || value == 0) return static_cast<float>(value);
  constexpr int fraction_bits = 7;
  constexpr int least_exponent = -126;
  const double step = std::ldexp(1.0, std::max(std::ilogb(value), least_exponent) - fraction_bits);
  return static_cast<float>(std::copysign(value - std::remainder(value, step), value));
}

Words compute_words(const Compute& compute, std::span<const Words> sources, const Point& point) {
  const Elements elements{compute, sources, point};
  Words words;
  words.reserve(size_t{compute.rows} * compute.columns);
  for (uint32_t row = 0; row < compute.rows; ++row) {
    for (uint32_t column = 0; column < compute.columns; ++column) words.push_back(elements.at(row, column));
  }
  return words;
}

}  // namespace fttt::pto
