// Users' programs with vector operations and scalars, on the device under test.
#include <bit>
#include <cmath>
#include <fttt/graph.hpp>

#include "runtime/capi/handles.hpp"
#include "tests/device/programs/launching.hpp"
#include "tests/support/card.hpp"
#include "tests/support/device.hpp"
#include "tests/support/process.hpp"
#include "tests/support/programs/vector_samples.hpp"

namespace fttt::test {
namespace {

using ft_tt::pto::Offset;
using ft_tt::pto::row_major;
using ft_tt::pto::Tile;

// The manual's bound for what the card does not round as PTO does.
constexpr float vector_bound = 4e-7F;

ft_tt::Result<ft_tt::Plan> plan_of(const ft_tt::Device& device, const Sample& sample) {
  return ft_tt::Plan::program(device, sample.program,
                              {.group_rows = sample.group_rows, .group_columns = sample.group_columns});
}

Values run_sample(const ft_tt::Device& device, const Sample& sample, std::span<const uint32_t> scalars = {}) {
  Values values = launched(device, ok(plan_of(device, sample)), sample, scalars);
  CHECK(first_hazard(*device.get()->device) == "");
  return values;
}

// A zero's sign counts, and a NaN's does not. With a bound, a subnormal may be a zero.
void expect_close(std::span<const float> got, std::span<const float> wanted, float bound) {
  const auto [left, right] = std::ranges::mismatch(got, wanted, [&](float a, float b) {
    if (std::isnan(b)) return std::isnan(a);
    if (std::signbit(a) != std::signbit(b)) return false;
    return a == b ||
           (std::isfinite(b) && bound != 0 && std::abs(a - b) <= std::max(bound * std::abs(b), 0x1p-126F));
  });
  if (left != got.end())
    FAIL_CHECK(fmt::format("element {} is {}, not {}", left - got.begin(), *left, *right));
}

ft_tt::pto::Tensor declare_values(Sample& sample, uint32_t rows, std::vector<float> values,
                                  bool is_result = false, ft_tt_tensor_format format = FT_TT_FORMAT_FP32) {
  const auto columns = static_cast<uint32_t>(values.size() / rows);
  sample.tensors.push_back({rows, columns, format, false, is_result, is_result, std::move(values)});
  return sample.program.tensor(rows, columns, format);
}

std::vector<float> counting(size_t count) {
  std::vector<float> values(count);
  for (size_t index = 0; index < count; ++index) values[index] = static_cast<float>(index % 7) - 3;
  return values;
}

std::string declined(const ft_tt::Device& device, const std::function<void(ft_tt::pto::Program&)>& write) {
  ft_tt::pto::Program p;
  write(p);
  CHECK(p.check().has_value());
  const ft_tt::Error error = refusal_of(ft_tt::Plan::program(device, p));
  CHECK(error.code == FT_TT_ENOTSUP);
  return error.message;
}

}  // namespace

TEST_CASE("a user's norm, SwiGLU, rotation, softmax and arg-max agree with plain double-precision code") {
  const ft_tt::Device device{open_handle()};
  for (const uint32_t rows : {1, 6, 21}) {
    for (const KernelSample& sample : kernel_samples(rows)) {
      INFO(sample.name, ", ", rows, " rows");
      const ft_tt::Plan plan = ok(plan_of(device, sample));
      for (const auto& scalars : sample.launches)
        expect_wanted(sample, scalars, launched(device, plan, sample, scalars).back());
      CHECK(first_hazard(*device.get()->device) == "");
    }
  }
}

TEST_CASE("random vector programs agree with the interpreter, and with the fake bit for bit") {
  const ft_tt::Device device{open_handle()};
  const ft_tt::Device fake{open_handle("fake:board=p100a,seed=5")};
  for (uint32_t seed = 0; seed < seed_count(16); ++seed) {
    const VectorSample sample = random_vector_sample(seed);
    INFO("seed ", seed, "\n", sample.program.listing());
    const Values got = run_sample(device, sample, sample.scalars),
                 wanted = interpreted_with(sample, sample.scalars);
    expect_close(got[3], wanted[3], 0);
    // A row's sum is rounded once for each column, in either order.
    expect_close(got[4], wanted[4], vector_bound + static_cast<float>(sample.tensors[4].columns) * 0x1p-23F);
    if (device_spec() != "fake" || seed % 4 == 0)
      CHECK(std::ranges::equal(got, run_sample(fake, sample, sample.scalars), have_same_bits));
  }
}

TEST_CASE("the card gives PTO's special values, and keeps its bound over the whole range") {
  const ft_tt::Device device{open_handle()};
  const std::array special{0.F,   -0.F,  INFINITY, -INFINITY, NAN,     -NAN,     1.F,   -3.F,
                           88.6F, 88.8F, -87.3F,   3e38F,     -2e-38F, 1.2e-38F, 257.F, 0x1p70F};
  constexpr uint32_t rows = 16, columns = 64;
  // Every pair of those, and then numbers of every size.
  std::vector<float> left, right;
  for (uint32_t index = 0; index < rows * columns; ++index) {
    const auto spread = [&](uint32_t step) {
      return std::bit_cast<float>(0x0080'0000 + index * step % 0x7F00'0000);
    };
    left.push_back(index < 256   ? special.at(index / 16)
                   : index < 640 ? spread(0x1234'5679)
                                 : static_cast<float>(index) * 0.458F - 380.3F);
    right.push_back(index < 256 ? special.at(index % 16) : spread(0x0765'4321));
  }
  const auto check = [&](ft_tt_pto_opcode opcode, uint32_t sources, float bound,
                         ft_tt::pto::Arguments with = {}) {
    Sample sample;
    auto& p = sample.program;
    const Tile a = p.tload(declare_values(sample, rows, left).block(0, 0, rows, columns), row_major);
    const Tile b = p.tload(declare_values(sample, rows, right).block(0, 0, rows, columns), row_major);
    using Sources = ft_tt::pto::Program::Sources;
    const Tile result =
        p.apply(opcode, std::array{Sources{a}, Sources{a, b}, Sources{a, a, b}}.at(sources - 1), with);
    if (opcode == FT_TT_PTO_TCMP) p.apply(FT_TT_PTO_TSELS, {result, a}, {.number = 5, .into = result});
    p.apply(FT_TT_PTO_TCVT, {result}, {.dtype = FT_TT_PTO_DTYPE_FP32, .into = result});
    const uint32_t width = opcode >= FT_TT_PTO_TROWSUM ? 1 : columns;
    p.tstore(declare_values(sample, rows, counting(size_t{rows} * width), true).block(0, 0, rows, width),
             result);
    INFO(p.listing());
    expect_close(run_sample(device, sample)[2], interpreted_with(sample, {})[2], bound);
  };
  for (const auto opcode : {FT_TT_PTO_TEXP, FT_TT_PTO_TRECIP, FT_TT_PTO_TRSQRT})
    check(opcode, 1, vector_bound);
  check(FT_TT_PTO_TDIV, 2, vector_bound);
  check(FT_TT_PTO_TFMA, 3, vector_bound);
  // These differ only in flushing subnormals.
  for (const auto opcode : {FT_TT_PTO_TADD, FT_TT_PTO_TSUB, FT_TT_PTO_TMUL}) check(opcode, 2, 1e-30F);
  for (const auto opcode : {FT_TT_PTO_TMAX, FT_TT_PTO_TMIN}) check(opcode, 2, 0);
  for (const auto opcode : {FT_TT_PTO_TNEG, FT_TT_PTO_TABS, FT_TT_PTO_TRELU, FT_TT_PTO_TROWMAX,
                            FT_TT_PTO_TROWMIN, FT_TT_PTO_TROWARGMAX})
    check(opcode, 1, 0);
  check(FT_TT_PTO_TCVT, 1, 0, {.dtype = FT_TT_PTO_DTYPE_BF16});
  for (uint32_t comparison = 0; comparison < 6; ++comparison)
    check(FT_TT_PTO_TCMP, 2, 0, {.comparison = static_cast<ft_tt_pto_comparison>(comparison)});
}

TEST_CASE("integers are compared and converted exactly at the ends of their ranges") {
  const ft_tt::Device device{open_handle()};
  for (const uint32_t dtype : {FT_TT_PTO_DTYPE_S32, FT_TT_PTO_DTYPE_U32}) {
    Sample sample;
    auto& p = sample.program;
    const auto start = p.scalar(0, UINT32_MAX);
    const Tile numbers = p.apply(FT_TT_PTO_TCI, {}, {.value = start, .dtype = dtype, .columns = 40});
    const Tile below = p.apply(FT_TT_PTO_TCMPS, {numbers}, {.value = start + 9, .comparison = FT_TT_PTO_LT});
    const Tile kept = p.apply(FT_TT_PTO_TSELS, {below, numbers}, {.number = 7});
    p.tstore(declare_values(sample, 1, counting(40), true).block(0, 0, 1, 40),
             p.apply(FT_TT_PTO_TCVT, {kept}, {.dtype = FT_TT_PTO_DTYPE_FP32}));
    const ft_tt::Plan plan = ok(plan_of(device, sample));
    for (const uint32_t first :
         {0U, 0x0100'0000U, 0x7FFF'FFF0U, 0x7FFF'FFFCU, 0xFEFF'FFF8U, 0xFFFF'FFF0U, 0xFFFF'FFFCU})
      CHECK(launched(device, plan, sample, {&first, 1}) == interpreted_with(sample, {&first, 1}));
  }
}

TEST_CASE("a tile's padding is zero when it reaches the matrix unit") {
  Sample sample;
  auto& p = sample.program;
  const auto a = declare_values(sample, 32, counting(640), true, FT_TT_FORMAT_BF16).block(0, 0, 32, 20);
  const Tile ones = p.apply(FT_TT_PTO_TEXP, {p.apply(FT_TT_PTO_TEXPANDS, {}, {.rows = 32, .columns = 20})});
  p.tstore(a, p.apply(FT_TT_PTO_TCVT, {ones}, {.dtype = FT_TT_PTO_DTYPE_BF16}));
  // The load brings along 12 more rows, and the store leaves them in the right factor's padding.
  const auto tall = declare_values(sample, 32, std::vector<float>(1024, 1), false, FT_TT_FORMAT_BF16);
  const auto b = declare_values(sample, 20, counting(640), true, FT_TT_FORMAT_BF16).block(0, 0, 20, 32);
  p.tstore(b, p.tload(tall.block(0, 0, 20, 32), ft_tt::pto::m32));
  p.tstore(declare_values(sample, 32, counting(1024), true).block(0, 0, 32, 32),
           p.tmatmul(p.tload(a, ft_tt::pto::m32), p.tload(b, ft_tt::pto::n8)));
  CHECK(run_sample(ft_tt::Device{open_handle()}, sample)[3] == std::vector<float>(1024, 20));
}

TEST_CASE("scalars choose a product's weights, how many terms it has, and the row that it is stored to") {
  const ft_tt::Device device{open_handle()};
  for (const uint32_t rows : {3, 20}) {
    for (const ft_tt_tensor_format format : {FT_TT_FORMAT_FP32, FT_TT_FORMAT_BF16}) {
      Sample sample;
      auto& p = sample.program;
      const auto column = p.scalar(0, 1), steps = p.scalar(0, 3), row = p.scalar(0, 50);
      const auto x = declare_values(sample, rows, counting(size_t{rows} * 128), false, FT_TT_FORMAT_BF16);
      const auto start = declare_values(sample, 40, counting(2560));
      sample.tensors.push_back({128, 128, FT_TT_FORMAT_BF16, true, true, false, counting(16384)});
      const auto w = p.weight(128, 128, FT_TT_FORMAT_BF16);
      const auto a = [&](const Offset& i) { return p.tload(x.block(0, i * 32, rows, 32), ft_tt::pto::m32); };
      const auto b = [&](const Offset& i) {
        return p.tload(w.block(i * 32, column * 64, 32, 64), ft_tt::pto::n8);
      };
      const Tile sum = p.tload(start.block(0, 0, rows, 64), ft_tt::pto::m32);
      p.repeat(2, [&](Offset) {
        p.repeat(steps, [&](Offset i) { p.tmatmul_acc(sum, a(i), b(i), {.into = sum}); });
      });
      p.tstore(declare_values(sample, 70, counting(4480), true, format).block(row, 0, rows, 64),
               p.tmatmul_acc(sum, a(3), b(3), {.to_bf16 = format == FT_TT_FORMAT_BF16}));
      const ft_tt::Plan plan = ok(plan_of(device, sample));
      for (const std::array<uint32_t, 3>& scalars : {std::array{0U, 0U, 15U}, {1U, 3U, 50U}, {1U, 1U, 0U}})
        expect_close(launched(device, plan, sample, scalars)[3], interpreted_with(sample, scalars)[3],
                     format == FT_TT_FORMAT_BF16 ? 0x1p-7F : 0);
    }
  }
}

TEST_CASE("a long chain of operations in the deepest loop shares a few buffers") {
  Sample sample;
  auto& p = sample.program;
  const auto y = declare_values(sample, 18, counting(size_t{18} * 140), true).block(0, 0, 18, 140);
  const Tile total = p.tload(y, row_major);
  const std::function<Tile(uint32_t)> chain = [&](uint32_t length) {
    return length == 0 ? total : p.apply(FT_TT_PTO_TNEG, {chain(length - 1)});
  };
  const std::function<void(uint32_t)> nest = [&](uint32_t depth) {
    if (depth == 0) p.apply(FT_TT_PTO_TADDS, {chain(34)}, {.number = 1, .into = total});
    if (depth != 0) p.repeat(depth == 1 ? 2 : 1, [&](Offset) { nest(depth - 1); });
  };
  nest(4);
  p.tstore(y, total);
  CHECK(run_sample(ft_tt::Device{open_handle()}, sample) == interpreted_with(sample, {}));
}

TEST_CASE(
    "a program in a public graph takes the graph's scalars, which a launch must keep within its bounds") {
  const ft_tt::Device device{open_handle()};
  ft_tt::pto::Program p;
  const auto row = p.scalar(1, 4);
  const Tile picked = p.tload(p.tensor(5, 8, FT_TT_FORMAT_FP32).block(row, 0, 1, 8), row_major);
  p.tstore(p.tensor(1, 8, FT_TT_FORMAT_FP32).block(0, 0, 1, 8), p.apply(FT_TT_PTO_TNEG, {picked}));
  const auto plan_with = [&](uint32_t scalars) {
    ft_tt::Graph graph{device};
    const ft_tt_value x = graph.input(5, 8);
    graph.scalars(1);
    std::array tensors{graph.add(x, x), ft_tt_value{0}};
    graph.program(p, tensors, 1, scalars == 0 ? 0 : graph.scalars(scalars));
    graph.output(graph.add(tensors[1], tensors[1]));
    return graph.plan();
  };
  for (const uint32_t wrong : {0, 2})
    CHECK(contains(refusal_of(plan_with(wrong)).message, "declares 1 scalars"));
  const ft_tt::Plan plan = ok(plan_with(1));
  const std::vector<float> x = counting(40);
  std::vector<float> y(8);
  const auto launch = [&](uint32_t value) {
    return plan.launch({ft_tt::in(x), ft_tt::out(y)}, std::array{9U, value});
  };
  ok(device.wait(ok(launch(3))));
  for (size_t column = 0; column < y.size(); ++column) CHECK(y[column] == -4 * x[24 + column]);
  for (const uint32_t wrong : {0, 5}) CHECK(contains(refusal_of(launch(wrong)).message, "takes 1 to 4"));
}

TEST_CASE("a result of which only some rows are stored must be on the card") {
  const ft_tt::Device device{open_handle()};
  ft_tt::pto::Program p;
  p.tstore(p.tensor(4, 8, FT_TT_FORMAT_FP32).block(ft_tt::pto::member, 0, 1, 8),
           p.apply(FT_TT_PTO_TEXPANDS, {}, {.number = 2, .columns = 8}));
  std::vector<float> y(32);
  const auto launch = [&](uint32_t members) {
    return ok(ft_tt::Plan::program(device, p, {.group_rows = 1, .group_columns = members}))
        .launch({ft_tt::out(y)});
  };
  CHECK(contains(refusal_of(launch(3)).message, "must be a tensor on the card"));
  ok(device.wait(ok(launch(4))));
  CHECK(y == std::vector<float>(32, 2));
}

TEST_CASE("what the card cannot do is declined, with the reason") {
  const ft_tt::Device device{open_handle()};
  using Program = ft_tt::pto::Program;
  const auto filled = [](Program& p, uint32_t dtype = 0) {
    return p.apply(FT_TT_PTO_TEXPANDS, {}, {.dtype = dtype, .rows = 32, .columns = 64});
  };
  CHECK(contains(
      declined(device, [&](Program& p) { p.apply(FT_TT_PTO_TROWSUM, {filled(p, FT_TT_PTO_DTYPE_BF16)}); }),
      "convert the tile to FP32"));
  CHECK(contains(declined(device,
                          [&](Program& p) {
                            p.apply(FT_TT_PTO_TEXTRACT, {filled(p)},
                                    {.second_value = p.scalar(0, 9), .columns = 8});
                          }),
                 "multiples of 16"));
  CHECK(contains(
      declined(device,
               [&](Program& p) { p.apply(FT_TT_PTO_TEXTRACT, {filled(p)}, {.value = 14, .rows = 4}); }),
      "between two such multiples"));
  CHECK(contains(
      declined(device, [&](Program& p) { p.apply(FT_TT_PTO_TCI, {}, {.second_value = p.scalar(0, 1)}); }),
      "direction"));
  CHECK(contains(declined(device,
                          [&](Program& p) {
                            p.tload(p.tensor(8, 32, FT_TT_FORMAT_BF16).block(1, 0, 2, 32), row_major);
                          }),
                 "rows must start"));
  CHECK(contains(declined(device,
                          [&](Program& p) {
                            p.tload(p.tensor(8, 64, FT_TT_FORMAT_FP32).block(0, p.scalar(0, 9), 2, 32),
                                    row_major);
                          }),
                 "columns must start"));
}

TEST_CASE("the manual's softmax gives its probabilities" *
          skip_if(device_spec().starts_with("standin"), "another process cannot reach the stand-in")) {
  // e^0, e^1 and e^2 are 1, 2.718 and 7.389.
  CHECK(run_ok({build_path("examples/softmax")}, {"FTTT_DEVICE=" + device_spec()}) ==
        "0.269 0.731 0.000 0.000\n0.090 0.245 0.665 0.000\n");
}

}  // namespace fttt::test
