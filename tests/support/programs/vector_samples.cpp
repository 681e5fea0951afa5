#include "tests/support/programs/vector_samples.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <random>

#include "tests/support/support.hpp"

namespace fttt::test {
namespace {

using ft_tt::pto::row_major;
using Scalars = std::span<const uint32_t>;

// Its values are multiples of 1/16 from -4 to 4, which every format holds.
ft_tt::pto::Tensor declare_filled(Sample& sample, SampleTensor tensor) {
  std::mt19937 random{static_cast<uint32_t>(sample.tensors.size() + tensor.rows)};
  tensor.values.resize(size_t{tensor.rows} * tensor.columns);
  for (float& value : tensor.values) value = static_cast<float>(random() % 129) / 16 - 4;
  sample.tensors.push_back(tensor);
  if (tensor.is_weight) return sample.program.weight(tensor.rows, tensor.columns, tensor.format);
  return sample.program.tensor(tensor.rows, tensor.columns, tensor.format);
}

ft_tt::pto::Tensor kernel_input(Sample& sample, uint32_t rows, uint32_t columns,
                                ft_tt_tensor_format format = FT_TT_FORMAT_FP32) {
  return declare_filled(sample, {rows, columns, format});
}

ft_tt::pto::Tensor kernel_weight(Sample& sample, uint32_t rows, uint32_t columns) {
  return declare_filled(sample, {rows, columns, FT_TT_FORMAT_BF16, true, true});
}

ft_tt::pto::Tensor kernel_result(Sample& sample, uint32_t rows, uint32_t columns) {
  return declare_filled(sample, {rows, columns, FT_TT_FORMAT_FP32, false, rows % 2 == 0, true});
}

template <class Term>
double sum_of(uint32_t count, Term term) {
  double sum = 0;
  for (uint32_t index = 0; index < count; ++index) sum += term(index);
  return sum;
}

constexpr uint32_t norm_width = 200;

ft_tt::pto::Tile normed(ft_tt::pto::Program& p, const ft_tt::pto::Tile& x) {
  const auto squares = p.apply(FT_TT_PTO_TROWSUM, {p.apply(FT_TT_PTO_TMUL, {x, x})});
  const auto mean = p.apply(FT_TT_PTO_TMULS, {squares}, {.number = 1.0 / norm_width});
  const auto scale = p.apply(FT_TT_PTO_TRSQRT, {p.apply(FT_TT_PTO_TADDS, {mean}, {.number = 0.25})});
  return p.apply(FT_TT_PTO_TROWEXPANDMUL, {x, scale});
}

double normed_value(const std::vector<float>& x, uint32_t row, uint32_t column) {
  const double squares = sum_of(norm_width, [&](uint32_t k) { return std::pow(x[row * norm_width + k], 2); });
  return x[row * norm_width + column] / std::sqrt(squares / norm_width + 0.25);
}

void write_norm(KernelSample& s, uint32_t rows) {
  auto& p = s.program;
  const auto x = p.tload(kernel_input(s, rows, norm_width).block(0, 0, rows, norm_width), row_major);
  const auto gain = p.tload(kernel_input(s, 1, norm_width).block(0, 0, 1, norm_width), row_major);
  p.tstore(kernel_result(s, rows, norm_width).block(0, 0, rows, norm_width),
           p.apply(FT_TT_PTO_TCOLEXPANDMUL, {normed(p, x), gain}));
  s.wanted = [](const Values& v, Scalars, uint32_t row, uint32_t column) {
    return normed_value(v[0], row, column) * v[1][column];
  };
}

// The tile goes back to the matrix unit through a tensor.
void write_norm_and_product(KernelSample& s, uint32_t rows) {
  auto& p = s.program;
  const auto x = p.tload(kernel_input(s, rows, norm_width).block(0, 0, rows, norm_width), row_major);
  const auto w = p.tload(kernel_weight(s, norm_width, 40).block(0, 0, norm_width, 40), ft_tt::pto::n8);
  const auto between = declare_filled(s, {rows, norm_width, FT_TT_FORMAT_BF16, false, true, true})
                           .block(0, 0, rows, norm_width);
  // The padding of these exponentials would be 1 if nothing cleared it.
  const auto small = p.apply(FT_TT_PTO_TEXP, {p.apply(FT_TT_PTO_TMULS, {normed(p, x)}, {.number = 0.5})});
  p.tstore(between, p.apply(FT_TT_PTO_TCVT, {small}, {.dtype = FT_TT_PTO_DTYPE_BF16}));
  p.tstore(kernel_result(s, rows, 40).block(0, 0, rows, 40), p.tmatmul(p.tload(between, ft_tt::pto::m32), w));
  s.tolerance = 5e-3;
  s.wanted = [](const Values& v, Scalars, uint32_t row, uint32_t column) {
    return sum_of(norm_width, [&](uint32_t k) {
      return std::exp(normed_value(v[0], row, k) / 2) * v[1][k * 40 + column];
    });
  };
}

// Two members, each with 64 columns.
void write_swiglu(KernelSample& s, uint32_t rows) {
  auto& p = s.program;
  s.group_columns = 2;
  const auto column = ft_tt::pto::member * 64;
  const auto x = p.tload(kernel_input(s, rows, 2, FT_TT_FORMAT_BF16).block(0, 0, rows, 2), ft_tt::pto::m32);
  const auto gate = p.tmatmul(x, p.tload(kernel_weight(s, 2, 128).block(0, column, 2, 64), ft_tt::pto::n8));
  const auto up = p.tmatmul(x, p.tload(kernel_weight(s, 2, 128).block(0, column, 2, 64), ft_tt::pto::n8));
  const auto decay = p.apply(FT_TT_PTO_TEXP, {p.apply(FT_TT_PTO_TNEG, {gate.all()})});
  const auto sigmoid = p.apply(FT_TT_PTO_TRECIP, {p.apply(FT_TT_PTO_TADDS, {decay}, {.number = 1})});
  p.tstore(kernel_result(s, rows, 128).block(0, column, rows, 64),
           p.apply(FT_TT_PTO_TMUL, {p.apply(FT_TT_PTO_TMUL, {gate.all(), sigmoid}), up.all()}));
  s.tolerance = 1e-3;
  s.wanted = [](const Values& v, Scalars, uint32_t row, uint32_t at) {
    const auto product = [&](size_t w) {
      return sum_of(2, [&](uint32_t k) { return v[0][row * 2 + k] * v[w][k * 128 + at]; });
    };
    return product(1) / (1 + std::exp(-product(1))) * product(2);
  };
}

// Two heads of 96 columns, whose halves are not whole Tensix tiles. The angles are a table's row.
void write_rotation(KernelSample& s, uint32_t rows) {
  auto& p = s.program;
  const auto x = kernel_input(s, rows, 192);
  const auto position = p.scalar(0, 69);
  const auto angles = p.tload(kernel_input(s, 70, 96).block(position, 0, 1, 96), row_major);
  const auto y = kernel_result(s, rows, 192);
  const auto half = [&](const auto& of, int64_t first) {
    return p.apply(FT_TT_PTO_TEXTRACT, {of}, {.second_value = first, .columns = 48});
  };
  const auto cosines = half(angles, 0), sines = half(angles, 48);
  p.repeat(2, [&](ft_tt::pto::Offset head) {
    const auto both = p.tload(x.block(0, head * 96, rows, 96), row_major);
    const auto u = half(both, 0), v = half(both, 48);
    const auto times = [&](const auto& a, const auto& b) { return p.apply(FT_TT_PTO_TCOLEXPANDMUL, {a, b}); };
    p.tstore(y.block(0, head * 96, rows, 96),
             p.apply(FT_TT_PTO_TCONCAT, {p.apply(FT_TT_PTO_TSUB, {times(u, cosines), times(v, sines)}),
                                         p.apply(FT_TT_PTO_TADD, {times(u, sines), times(v, cosines)})}));
  });
  s.launches = {{0}, {17}, {69}};
  s.wanted = [](const Values& v, Scalars scalars, uint32_t row, uint32_t column) {
    const uint32_t pair = column % 48, first = row * 192 + column / 96 * 96 + pair;
    const double cosine = v[1][scalars[0] * 96 + pair], sine = v[1][scalars[0] * 96 + 48 + pair];
    return column % 96 < 48 ? v[0][first] * cosine - v[0][first + 48] * sine
                            : v[0][first] * sine + v[0][first + 48] * cosine;
  };
}

// Each row sees `length` columns, or if it is causal one more than the row before it.
template <bool causal>
void write_softmax(KernelSample& s, uint32_t rows) {
  auto& p = s.program;
  const auto length = p.scalar(1, 100);
  const auto x = p.tload(kernel_input(s, rows, 100).block(0, 0, rows, 100), row_major);
  const auto seen = [&] {
    if (causal) {
      const auto ones = p.apply(FT_TT_PTO_TTRI, {}, {.value = length - 1, .rows = rows, .columns = 100});
      return p.apply(FT_TT_PTO_TCMPS, {ones}, {.comparison = FT_TT_PTO_NE});
    }
    const auto columns =
        p.apply(FT_TT_PTO_TCOLEXPAND, {p.apply(FT_TT_PTO_TCI, {}, {.columns = 100})}, {.rows = rows});
    return p.apply(FT_TT_PTO_TCMPS, {columns}, {.value = length, .comparison = FT_TT_PTO_LT});
  }();
  const auto scores =
      p.apply(FT_TT_PTO_TSELS, {seen, p.apply(FT_TT_PTO_TMULS, {x}, {.number = 2})}, {.number = -HUGE_VAL});
  const auto weights = p.apply(FT_TT_PTO_TROWEXPANDEXPDIF, {scores, p.apply(FT_TT_PTO_TROWMAX, {scores})});
  const auto scale = p.apply(FT_TT_PTO_TRECIP, {p.apply(FT_TT_PTO_TROWSUM, {weights})});
  p.tstore(kernel_result(s, rows, 100).block(0, 0, rows, 100),
           p.apply(FT_TT_PTO_TROWEXPANDMUL, {weights, scale}));
  s.launches = {{1}, {37}, {100}};
  s.wanted = [](const Values& v, Scalars scalars, uint32_t row, uint32_t column) {
    const uint32_t count = std::min(scalars[0] + (causal ? row : 0), 100U);
    const auto weight = [&](uint32_t k) { return std::exp(2.0 * v[0][row * 100 + k]); };
    return column < count ? weight(column) / sum_of(count, weight) : 0;
  };
}

// The values repeat, so there are ties.
void write_arg_max(KernelSample& s, uint32_t rows) {
  auto& p = s.program;
  const auto x = p.tload(kernel_input(s, rows, 300).block(0, 0, rows, 300), row_major);
  // All are negative, so the padding would win.
  const auto index = p.apply(FT_TT_PTO_TROWARGMAX, {p.apply(FT_TT_PTO_TSUBS, {x}, {.number = 5})});
  p.tstore(kernel_result(s, rows, 1).block(0, 0, rows, 1),
           p.apply(FT_TT_PTO_TCVT, {index}, {.dtype = FT_TT_PTO_DTYPE_FP32}));
  s.tolerance = 0;
  s.wanted = [](const Values& v, Scalars, uint32_t row, uint32_t) {
    const auto first = v[0].begin() + row * 300L;
    return static_cast<double>(std::max_element(first, first + 300) - first);
  };
}

// It adds up `count` pages of 32 columns from page `first`, and writes the sum to page `place`.
void write_pages(KernelSample& s, uint32_t rows) {
  auto& p = s.program;
  const auto first = p.scalar(0, 3), count = p.scalar(0, 5), place = p.scalar(0, 2);
  const auto x = kernel_input(s, rows, 256, FT_TT_FORMAT_BF16);
  const auto sum =
      p.apply(FT_TT_PTO_TEXPANDS, {}, {.number = 0.5, .rows = rows, .columns = 32, .room_rows = 32});
  p.repeat(count, [&](ft_tt::pto::Offset i) {
    const auto page = p.tload(x.block(0, (first + i) * 32, rows, 32), ft_tt::pto::m32);
    p.apply(FT_TT_PTO_TADD, {sum, p.apply(FT_TT_PTO_TCVT, {page.all()}, {.dtype = FT_TT_PTO_DTYPE_FP32})},
            {.into = sum});
  });
  p.tstore(kernel_result(s, rows, 96).block(0, place * 32, rows, 32), sum);
  s.tensors.back().on_card = true;
  s.launches = {{0, 0, 1}, {2, 1, 0}, {3, 5, 2}};
  s.tolerance = 0;
  s.wanted = [](const Values& v, Scalars scalars, uint32_t row, uint32_t column) -> double {
    if (column / 32 != scalars[2]) return v[1][row * 96 + column];
    return 0.5 + sum_of(scalars[1],
                        [&](uint32_t i) { return v[0][row * 256 + (scalars[0] + i) * 32 + column % 32]; });
  };
}

}  // namespace

std::vector<KernelSample> kernel_samples(uint32_t rows) {
  std::vector<KernelSample> samples;
  for (const auto& [name, write] : {std::pair{"norm", &write_norm},
                                    {"norm and product", &write_norm_and_product},
                                    {"SwiGLU", &write_swiglu},
                                    {"rotation", &write_rotation},
                                    {"masked softmax", &write_softmax<false>},
                                    {"causal softmax", &write_softmax<true>},
                                    {"arg-max", &write_arg_max},
                                    {"pages", &write_pages}}) {
    write(samples.emplace_back(), rows);
    samples.back().name = name;
  }
  return samples;
}

void expect_wanted(const KernelSample& sample, Scalars scalars, std::span<const float> result) {
  Values given;
  for (const SampleTensor& tensor : sample.tensors) given.push_back(tensor.values);
  const uint32_t columns = sample.tensors.back().columns;
  double largest = 0, worst = 0;
  for (uint32_t index = 0; index < result.size(); ++index) {
    const double wanted = sample.wanted(given, scalars, index / columns, index % columns);
    largest = std::max(largest, std::abs(wanted));
    worst = std::max(worst, std::isnan(result[index]) ? HUGE_VAL : std::abs(result[index] - wanted));
  }
  CHECK_MESSAGE(worst <= sample.tolerance * largest, sample.name, " of ", sample.tensors.back().rows,
                " rows");
}

Values interpreted_with(const Sample& sample, Scalars scalars) {
  Values values;
  std::vector<ft_tt_operand> operands;
  for (const SampleTensor& tensor : sample.tensors) {
    std::vector<float>& host = values.emplace_back(tensor.values);
    operands.push_back({nullptr, nullptr, host.data(), host.size(), FT_TT_FORMAT_FP32, 0, 0});
  }
  const auto outcome = sample.program.interpret(sample.members(), operands, scalars);
  if (!outcome) FAIL(outcome.error().message, "\n", sample.program.listing());
  return values;
}

}  // namespace fttt::test
