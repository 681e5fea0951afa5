// Random graphs of whole numbers, which every format holds exactly, against plain loops on the host.
#pragma once

#include <cmath>
#include <deque>
#include <random>

#include "tests/device/decoder/fixture.hpp"

namespace fttt::test {

class RandomGraph {
 public:
  RandomGraph(const ft_tt::Device& device, uint32_t seed) : device_{device}, graph_{device}, random_{seed} {
    known_.push_back(fresh(one_of({1, 3, 16, 17, 32, 40, 70}), one_of({20, 32, 64, 100})));
    for (uint32_t node = 0; node < 8; node++) {
      const Known made = operate(known_[known_.size() - 1 - below(std::min<size_t>(known_.size(), 3))]);
      if (below(3) == 0 || node == 7) output(made);
      const auto is_exact = [](float value) { return std::abs(value) <= 256; };
      if (std::ranges::all_of(made.values, is_exact)) known_.push_back(made);
    }
  }

  void run_and_check() {
    const ft_tt::Plan plan = ok(graph_.plan());
    // A second launch follows closely, and must leave the first one's results alone.
    std::deque<Floats> spare;
    std::vector<ft_tt_operand> others = operands_;
    for (ft_tt_operand& operand : others) {
      if (operand.output != nullptr) operand = ft_tt::out(spare.emplace_back(operand.count));
    }
    ok(plan.launch(operands_, scalars_));
    ok(device_.wait(ok(plan.launch(others, scalars_))));
    for (size_t index = 0; index < spare.size(); index++) {
      CHECK(outputs_[index].first == outputs_[index].second);
      CHECK(spare[index] == outputs_[index].second);
    }
  }

 private:
  struct Known {
    ft_tt::Value value;
    uint32_t rows, columns;
    Floats values{};

    float at(uint32_t row, uint32_t column) const {
      return values[(rows == 1 ? 0 : size_t{row}) * columns + column];
    }
  };

  uint32_t below(size_t limit) { return random_() % limit; }
  uint32_t one_of(std::initializer_list<uint32_t> choices) { return choices.begin()[below(choices.size())]; }
  ft_tt_tensor_format any_format() { return below(2) == 0 ? FT_TT_FORMAT_FP32 : FT_TT_FORMAT_BF16; }

  template <class Element>
  static Known filled(ft_tt::Value value, uint32_t rows, uint32_t columns, Element element) {
    Known made{value, rows, columns};
    for (uint32_t index = 0; index < rows * columns; index++)
      made.values.push_back(element(index / columns, index % columns));
    return made;
  }

  Known small_numbers(uint32_t rows, uint32_t columns) {
    return filled(0, rows, columns, [&](auto...) { return static_cast<float>(below(3)) - 1; });
  }

  // An input, or a bound tensor.
  Known fresh(uint32_t rows, uint32_t columns) {
    Known made = small_numbers(rows, columns);
    if (below(2) == 0) {
      made.value = graph_.input(rows, columns, any_format());
      operands_.push_back(ft_tt::in(inputs_.emplace_back(made.values)));
    } else {
      const ft_tt::Tensor tensor = ok(device_.tensor(rows, columns, any_format()));
      ok(tensor.write(made.values));
      made.value = graph_.bind(tensor);
    }
    return made;
  }

  Known partner(uint32_t rows, uint32_t columns) {
    const auto fits = [&](const Known& other) { return other.rows == rows && other.columns == columns; };
    const auto found = std::ranges::find_if(known_, fits);
    return found != known_.end() && below(2) == 0 ? *found : fresh(below(2) == 0 ? 1 : rows, columns);
  }

  void output(const Known& made) {
    const auto fits_bf16 = [](float value) { return std::abs(value) <= 256; };
    graph_.output(made.value, std::ranges::all_of(made.values, fits_bf16) ? any_format() : FT_TT_FORMAT_FP32);
    operands_.push_back(
        ft_tt::out(outputs_.emplace_back(Floats(made.values.size(), NAN), made.values).first));
  }

  Known matmul(const Known& a) {
    const Known w = small_numbers(one_of({7, 32, 64, 100}), a.columns);
    const ft_tt_weight_options options{0, FT_TT_FORMAT_BFP8_B, a.columns, w.rows, 0, 0, nullptr};
    const ft_tt::Value weight = graph_.bind(ok(ft_tt::make_weight(device_, options, w.values)));
    const Known addend = below(2) == 0 ? partner(a.rows, w.rows) : Known{0, 1, w.rows, Floats(w.rows)};
    return filled(graph_.matmul(a.value, weight, addend.value), a.rows, w.rows,
                  [&](uint32_t row, uint32_t column) {
                    float sum = addend.at(row, column);
                    for (uint32_t k = 0; k < a.columns; k++) sum += a.at(row, k) * w.at(column, k);
                    return sum;
                  });
  }

  Known operate(const Known& a) {
    switch (below(8)) {
      case 0: {
        const Known b = partner(a.rows, a.columns);
        return filled(graph_.add(a.value, b.value), a.rows, a.columns,
                      [&](auto... place) { return a.at(place...) + b.at(place...); });
      }
      case 1: {
        const Known b = partner(a.rows, a.columns);
        return filled(graph_.multiply(a.value, b.value), a.rows, a.columns,
                      [&](auto... place) { return a.at(place...) * b.at(place...); });
      }
      case 2: {
        const uint32_t top = 32 * below((a.rows + 31) / 32), left = 32 * below((a.columns + 31) / 32);
        const uint32_t rows = std::min(a.rows - top, one_of({32, 99})),
                       columns = std::min(a.columns - left, one_of({32, 999}));
        return filled(graph_.view(a.value, top, left, rows, columns), rows, columns,
                      [&](uint32_t row, uint32_t column) { return a.at(top + row, left + column); });
      }
      case 3: {
        const uint32_t runs = a.columns % 2 == 0 ? 2 : 1, from = a.columns / runs, to = one_of({5, 32, 48});
        return filled(graph_.regroup(a.value, from, to), a.rows, runs * to,
                      [&](uint32_t row, uint32_t column) {
                        return column % to < from ? a.at(row, column / to * from + column % to) : 0;
                      });
      }
      case 4: {
        const uint32_t count = one_of({1, 5, 32, 33});
        const size_t first = scalars_.size();
        for (uint32_t row = 0; row < count; row++) scalars_.push_back(below(a.rows));
        return filled(graph_.pick_rows(a.value, graph_.scalars(count)), count, a.columns,
                      [&](uint32_t row, uint32_t column) { return a.at(scalars_[first + row], column); });
      }
      case 5: {
        const ft_tt::Value kept = graph_.bind(ok(device_.tensor(a.rows, a.columns, any_format())));
        graph_.copy(a.value, kept);
        return {kept, a.rows, a.columns, a.values};
      }
      default:
        return matmul(a);
    }
  }

  const ft_tt::Device& device_;
  ft_tt::Graph graph_;
  std::mt19937 random_;
  std::vector<Known> known_;
  std::deque<Floats> inputs_;
  std::deque<std::pair<Floats, Floats>> outputs_;  // As found, and as wanted.
  std::vector<ft_tt_operand> operands_;
  Tokens scalars_;
};

}  // namespace fttt::test
