// Random programs of vector operations.
#include <array>
#include <bit>
#include <random>

#include "tests/support/programs/vector_samples.hpp"

namespace fttt::test {
namespace {

class VectorGenerator {
 public:
  using Tile = ft_tt::pto::Tile;
  using Index = ft_tt::pto::Index;

  explicit VectorGenerator(uint32_t seed)
      : random_{seed},
        rows_{choose<uint32_t>({1, 1, 2, 3, 4, 6, 13, 16, 17, 32, 40})},
        // One row is too short for TCVT otherwise.
        columns_{rows_ > 16 ? between(2, 100) : between(rows_ == 1 ? 33 : 17, 300)} {}

  VectorSample write() {
    sample_.scalars = {between(0, 3), between(0, 2)};
    sample_.group_columns = between(1, 2);
    const std::array inputs{declare(rows_ + 40, FT_TT_FORMAT_FP32, false),
                            declare(rows_, FT_TT_FORMAT_FP32, false),
                            declare(rows_ + 32, FT_TT_FORMAT_BF16, false)};
    const ft_tt::pto::Tensor exact = declare(rows_ * 4 * sample_.members(), FT_TT_FORMAT_FP32, true);
    const ft_tt::pto::Tensor close = declare(rows_ * 2 * sample_.members(), FT_TT_FORMAT_FP32, true);
    const Index row =
        shift_ * choose<int64_t>({0, 1, 2, 8}) + ft_tt::pto::member * between(0, 4) + between(0, 12);
    tiles_.push_back(load(inputs[0], row));
    tiles_.push_back(load(inputs[1], 0));
    tiles_.push_back(
        converted(load(inputs[2], rows_ == 1 ? shift_ * 7 + 3 : Index{32}), FT_TT_PTO_DTYPE_FP32));
    for (int step = 0; step < 3; ++step) tiles_.push_back(exact_operation());
    write_loop();
    for (int step = 0; step < 2; ++step) tiles_.push_back(exact_operation());
    for (uint32_t part = 0; part < 4; ++part)
      p_.tstore(exact.block((ft_tt::pto::member * 4 + part) * rows_, 0, rows_, columns_),
                tiles_[tiles_.size() - 1 - part]);
    for (uint32_t part = 0; part < 2; ++part)
      p_.tstore(close.block((ft_tt::pto::member * 2 + part) * rows_, 0, rows_, columns_), close_operation());
    return std::move(sample_);
  }

 private:
  uint32_t between(uint32_t low, uint32_t high) { return low + random_() % (high - low + 1); }
  template <class Value>
  Value choose(std::initializer_list<Value> values) {
    return values.begin()[random_() % values.size()];
  }
  double number() { return between(1, 64) / 8.0 - 4; }
  Tile any() { return tiles_[random_() % tiles_.size()]; }

  ft_tt::pto::Tensor declare(uint32_t rows, ft_tt_tensor_format format, bool is_result) {
    std::vector<float> values(size_t{rows} * columns_);
    for (float& value : values) value = static_cast<float>(number());
    sample_.tensors.push_back({rows, columns_, format, false, random_() % 2 == 0, is_result, values});
    return p_.tensor(rows, columns_, format);
  }

  Tile load(const ft_tt::pto::Tensor& tensor, const Index& row) {
    return p_.tload(tensor.block(row, 0, rows_, columns_), ft_tt::pto::row_major);
  }
  Tile converted(const Tile& tile, uint32_t dtype) {
    return p_.apply(FT_TT_PTO_TCVT, {tile}, {.dtype = dtype});
  }
  Tile window(const Tile& tile, const Index& row, const Index& column, uint32_t rows, uint32_t columns) {
    return p_.apply(FT_TT_PTO_TEXTRACT, {tile},
                    {.value = row, .second_value = column, .rows = rows, .columns = columns});
  }
  ft_tt_pto_comparison comparison() { return static_cast<ft_tt_pto_comparison>(between(0, 5)); }

  Tile integers() {
    const Tile row =
        p_.apply(FT_TT_PTO_TCI, {},
                 {.value = shift_ * 5 - between(0, 40), .second_value = between(0, 1), .columns = columns_});
    return p_.apply(FT_TT_PTO_TCOLEXPAND, {row}, {.rows = rows_});
  }

  // Add, subtract, multiply, maximum or minimum, given the codes of the first and the fourth.
  ft_tt_pto_opcode arithmetic(ft_tt_pto_opcode add, ft_tt_pto_opcode maximum) {
    const uint32_t which = between(0, 4);
    return static_cast<ft_tt_pto_opcode>(which < 3 ? add + which : maximum + which - 3);
  }

  Tile exact_operation() {
    const Tile a = any(), b = any();
    switch (between(0, 10)) {
      case 0:
        return p_.apply(arithmetic(FT_TT_PTO_TADD, FT_TT_PTO_TMAX), {a, b});
      case 1:
        return p_.apply(arithmetic(FT_TT_PTO_TADDS, FT_TT_PTO_TMAXS), {a}, {.number = number()});
      case 2:
        return p_.apply(choose({FT_TT_PTO_TNEG, FT_TT_PTO_TABS, FT_TT_PTO_TRELU}), {a});
      case 3: {
        const Tile column = p_.apply(choose({FT_TT_PTO_TROWMAX, FT_TT_PTO_TROWMIN}), {b});
        return p_.apply(arithmetic(FT_TT_PTO_TROWEXPANDADD, FT_TT_PTO_TROWEXPANDMAX), {a, column});
      }
      case 4: {
        const Tile row = window(b, rows_ > 3 && rows_ <= 16 ? Index{shift_} : Index{between(0, rows_ - 1)}, 0,
                                1, columns_);
        return p_.apply(arithmetic(FT_TT_PTO_TCOLEXPANDADD, FT_TT_PTO_TCOLEXPANDMAX), {a, row});
      }
      case 5:
        return p_.apply(FT_TT_PTO_TSEL,
                        {p_.apply(FT_TT_PTO_TCMP, {a, b}, {.comparison = comparison()}), any(), any()});
      case 6: {
        const Tile mask =
            p_.apply(FT_TT_PTO_TCMPS, {integers()}, {.value = shift_ - 2, .comparison = comparison()});
        return p_.apply(FT_TT_PTO_TSELS, {mask, a}, {.number = number()});
      }
      case 7: {
        const uint32_t left = between(1, columns_ - 1), right = columns_ - left;
        return p_.apply(
            FT_TT_PTO_TCONCAT,
            {window(a, 0, left > 48 && right > 48 ? shift_ * 16 : Index{between(0, right)}, rows_, left),
             window(b, 0, between(0, left), rows_, right)});
      }
      case 8: {
        const Tile product =
            p_.apply(arithmetic(FT_TT_PTO_TADD, FT_TT_PTO_TMAX),
                     {converted(a, FT_TT_PTO_DTYPE_BF16), converted(b, FT_TT_PTO_DTYPE_BF16)});
        return converted(p_.apply(FT_TT_PTO_TMULS, {product}, {.number = number()}), FT_TT_PTO_DTYPE_FP32);
      }
      case 9: {
        const Tile winners = converted(p_.apply(FT_TT_PTO_TROWARGMAX, {a}), FT_TT_PTO_DTYPE_FP32);
        return p_.apply(FT_TT_PTO_TROWEXPAND, {winners}, {.columns = columns_});
      }
      default: {
        const Tile ones = p_.apply(FT_TT_PTO_TTRI, {},
                                   {.value = shift_ * 3 - between(0, 9),
                                    .second_value = between(0, 1),
                                    .dtype = FT_TT_PTO_DTYPE_S32,
                                    .rows = rows_,
                                    .columns = columns_});
        return converted(p_.apply(choose({FT_TT_PTO_TADD, FT_TT_PTO_TSUB}), {ones, integers()}),
                         FT_TT_PTO_DTYPE_FP32);
      }
    }
  }

  // No result comes of a difference of large terms, so its error is small beside the result itself.
  Tile close_operation() {
    const Tile a = any(), b = p_.apply(FT_TT_PTO_TABS, {any()});
    switch (between(0, 4)) {
      case 0:
        return p_.apply(choose({FT_TT_PTO_TEXP, FT_TT_PTO_TRECIP, FT_TT_PTO_TRSQRT}), {a});
      case 1:
        return p_.apply(FT_TT_PTO_TDIV, {a, any()});
      case 2:
        return p_.apply(FT_TT_PTO_TFMA, {a, a, b});
      case 3:
        return p_.apply(FT_TT_PTO_TROWEXPANDDIV, {a, p_.apply(FT_TT_PTO_TROWSUM, {b})});
      default:
        return p_.apply(FT_TT_PTO_TCOLEXPANDEXPDIF, {a, window(b, 0, 0, 1, columns_)});
    }
  }

  // It carries a tile that was loaded or computed before it. Its own tiles end with it.
  void write_loop() {
    const Tile carried = any();
    const auto body = [&](const ft_tt::pto::Offset& /*index*/) {
      tiles_.push_back(exact_operation());
      p_.apply(choose({FT_TT_PTO_TADD, FT_TT_PTO_TSUB}), {exact_operation(), tiles_.back()},
               {.into = carried});
      tiles_.pop_back();
    };
    if (random_() % 3 == 0) {
      p_.repeat(3, body);
    } else {
      p_.repeat(count_, body);
    }
    tiles_.push_back(carried);
  }

  std::mt19937 random_;
  uint32_t rows_, columns_;  // Of every tile in `tiles_`.
  VectorSample sample_;
  ft_tt::pto::Program& p_ = sample_.program;
  ft_tt::pto::Scalar shift_ = p_.scalar(0, 3), count_ = p_.scalar(0, 2);
  std::vector<Tile> tiles_;
};

}  // namespace

VectorSample random_vector_sample(uint32_t seed) { return VectorGenerator{seed}.write(); }

}  // namespace fttt::test
