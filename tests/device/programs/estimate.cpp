#include "tests/device/programs/estimate.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "runtime/capi/pto_program.hpp"
#include "runtime/tile/format.hpp"
#include "tests/support/support.hpp"

namespace fttt::test {
namespace {

struct Matrix {
  uint32_t rows = 0, columns = 0;
  std::vector<Estimate> elements = std::vector<Estimate>(size_t{rows} * columns);
};

// The card is exact while every product and sum is a whole number that its narrowest stage holds.
bool is_small_whole(const Matrix& matrix, float most) {
  return std::ranges::all_of(matrix.elements, [&](const Estimate& element) {
    return element.bound == 0 && std::abs(element.value) <= most &&
           element.value == std::trunc(element.value);
  });
}

Estimate dot(const Estimate* a, const Estimate* b, size_t b_stride, uint32_t k, Estimate c, Estimate bias,
             bool exact) {
  float sum = c.value;
  double products = 0;
  double inherited = c.bound + bias.bound;
  for (uint32_t inner = 0; inner < k; ++inner, ++a, b += b_stride) {
    sum = __builtin_fmaf(a->value, b->value, sum);
    const double largest =
        double{__builtin_fabsf(a->value) + a->bound} * (__builtin_fabsf(b->value) + b->bound);
    products += largest;
    if (a->bound != 0 || b->bound != 0) inherited += largest - __builtin_fabs(double{a->value} * b->value);
  }
  const double addend = std::abs(c.value) + c.bound + std::abs(bias.value) + bias.bound;
  const double own = 0.0042 * products + (k + 32) * 0x1p-23 * (products + addend);
  return {sum + bias.value, exact ? 0 : static_cast<float>(inherited + own)};
}

class Estimator {
 public:
  explicit Estimator(const Sample& sample) {
    for (const SampleTensor& tensor : sample.tensors) {
      Matrix& matrix = tensors.emplace_back(Matrix{tensor.rows, tensor.columns});
      for (size_t index = 0; index < tensor.values.size(); ++index)
        matrix.elements[index].value = tensor.values[index];
    }
  }

  void run(const std::vector<pto::Op>& ops, pto::Point point, uint32_t depth) {
    for (const pto::Op& op : ops) {
      if (const auto* repeat = std::get_if<pto::Repeat>(&op.what)) {
        for (point.indices.at(depth) = 0; point.indices[depth] < repeat->count; ++point.indices[depth]) {
          run(repeat->body, point, depth + 1);
        }
      } else if (const auto* load = std::get_if<pto::Load>(&op.what)) {
        tiles_[load->tile] = cut(tensors.at(load->from.tensor), load->from, point);
      } else if (const auto* move = std::get_if<pto::Move>(&op.what)) {
        tiles_[move->tile] = read(move->from, point);
      } else if (const auto* store = std::get_if<pto::Store>(&op.what)) {
        const Matrix from = read(store->from, point);
        for (uint32_t row = 0; row < from.rows; ++row) {
          std::copy_n(&from.elements[row * from.columns], from.columns,
                      row_start(tensors.at(store->to.tensor), store->to, point, row));
        }
      } else {
        multiply(std::get<pto::Multiply>(op.what), point);
      }
    }
  }

  std::vector<Matrix> tensors;

 private:
  template <class Part>
  static Estimate* row_start(Matrix& whole, const Part& part, const pto::Point& point, uint32_t row) {
    return &whole.elements.at((evaluate(part.row, point) + row) * whole.columns +
                              evaluate(part.column, point));
  }

  template <class Part>
  static Matrix cut(Matrix& whole, const Part& part, const pto::Point& point) {
    Matrix piece{part.rows, part.columns};
    for (uint32_t row = 0; row < part.rows; ++row) {
      std::copy_n(row_start(whole, part, point, row), part.columns, &piece.elements[row * part.columns]);
    }
    return piece;
  }

  Matrix read(const pto::View& view, const pto::Point& point) {
    Matrix& parent = tiles_.at(view.tile);
    REQUIRE(parent.rows == view.parent_rows);
    REQUIRE(parent.columns == view.parent_columns);
    return cut(parent, view, point);
  }

  void multiply(const pto::Multiply& op, const pto::Point& point) {
    const Matrix a = read(op.a, point);
    const Matrix b = read(op.b, point);
    const Matrix bias = op.bias ? read(*op.bias, point) : Matrix{1, b.columns};
    Matrix d = op.c ? read(*op.c, point) : Matrix{a.rows, b.columns};
    const bool exact = is_small_whole(a, 256) && is_small_whole(b, 1) && is_small_whole(d, 0x1p22F) &&
                       is_small_whole(bias, 0x1p22F);
    for (uint32_t index = 0; index < d.elements.size(); ++index) {
      const uint32_t column = index % d.columns;
      Estimate& sum = d.elements[index];
      sum = dot(&a.elements[index / d.columns * a.columns], &b.elements[column], b.columns, a.columns, sum,
                bias.elements[column], exact);
      if (op.relu) sum.value = std::max(sum.value, 0.0F);
      if (op.element == pto::Element::fp32) continue;
      const float rounded = tile::from_bf16(tile::to_bf16(sum.value));
      if (sum.bound != 0 || rounded != sum.value) sum.bound += 0x1p-7F * (std::abs(sum.value) + sum.bound);
      sum.value = rounded;
    }
    tiles_[op.tile] = std::move(d);
  }

  std::map<pto::TileId, Matrix> tiles_;
};

}  // namespace

std::vector<std::vector<Estimate>> estimate(const Sample& sample) {
  const pto::Checked checked = must(capi::check_program(*sample.program.get(), sample.members()));
  Estimator estimator{sample};
  for (const pto::Path& path : checked.paths()) {
    for (uint32_t index = 0; index < path.member_count; ++index)
      estimator.run(path.ops, {.member = path.first_member + index}, 0);
  }
  std::vector<std::vector<Estimate>> tensors;
  tensors.reserve(estimator.tensors.size());
  for (Matrix& tensor : estimator.tensors) tensors.push_back(std::move(tensor.elements));
  return tensors;
}

std::vector<std::vector<float>> interpreted(const Sample& sample) {
  std::vector<std::vector<float>> tensors;
  std::vector<ft_tt_operand> operands;
  for (const SampleTensor& tensor : sample.tensors) {
    std::vector<float>& values = tensors.emplace_back(tensor.values);
    operands.push_back({nullptr, nullptr, values.data(), values.size(), FT_TT_FORMAT_FP32, 0, 0});
  }
  const auto outcome = sample.program.interpret(sample.members(), operands);
  if (!outcome) FAIL(outcome.error().message);
  return tensors;
}

}  // namespace fttt::test
