#include "runtime/tensor/index.hpp"

#include <algorithm>

namespace fttt {
namespace {

int64_t wrapping_sum(int64_t left, int64_t right) {
  return static_cast<int64_t>(static_cast<uint64_t>(left) + static_cast<uint64_t>(right));
}

int64_t wrapping_product(int64_t left, int64_t right) {
  return static_cast<int64_t>(static_cast<uint64_t>(left) * static_cast<uint64_t>(right));
}

}  // namespace

Index Index::variable(uint32_t number) {
  Index index;
  index.terms_.push_back({number, 1});
  return index;
}

int64_t Index::factor_of(uint32_t variable) const {
  const auto term = std::ranges::find(terms_, variable, &Term::variable);
  return term == terms_.end() ? 0 : term->factor;
}

bool Index::is_multiple_of(int64_t divisor) const {
  return constant_ % divisor == 0 &&
         std::ranges::all_of(terms_, [&](const Term& term) { return term.factor % divisor == 0; });
}

Index operator+(Index left, const Index& right) {
  left.constant_ = wrapping_sum(left.constant_, right.constant_);
  for (const Index::Term& term : right.terms_) {
    const auto place = std::ranges::lower_bound(left.terms_, term.variable, {}, &Index::Term::variable);
    if (place == left.terms_.end() || place->variable != term.variable) {
      left.terms_.insert(place, term);
    } else {
      place->factor = wrapping_sum(place->factor, term.factor);
      if (place->factor == 0) left.terms_.erase(place);
    }
  }
  return left;
}

Index operator*(Index left, int64_t factor) {
  left.constant_ = wrapping_product(left.constant_, factor);
  for (Index::Term& term : left.terms_) term.factor = wrapping_product(term.factor, factor);
  std::erase_if(left.terms_, [](const Index::Term& term) { return term.factor == 0; });
  return left;
}

Index operator/(Index left, int64_t divisor) {
  left.constant_ /= divisor;
  for (Index::Term& term : left.terms_) term.factor /= divisor;
  return left;
}

int64_t Index::at(std::span<const uint32_t> scalars) const {
  int64_t value = constant_;
  for (const Term& term : terms_)
    value = wrapping_sum(value,
                         wrapping_product(term.factor, scalars[term.variable - abi::variable::first_scalar]));
  return value;
}

Interval Index::range(std::span<const Interval> variables) const {
  __int128 least = constant_;
  __int128 most = constant_;
  for (const Term& term : terms_) {
    const __int128 first = __int128{term.factor} * variables[term.variable].least;
    const __int128 last = __int128{term.factor} * variables[term.variable].most;
    least += std::min(first, last);
    most += std::max(first, last);
  }
  const auto saturated = [](__int128 value) {
    return static_cast<int64_t>(std::clamp<__int128>(value, INT64_MIN, INT64_MAX));
  };
  return {saturated(least), saturated(most)};
}

}  // namespace fttt
