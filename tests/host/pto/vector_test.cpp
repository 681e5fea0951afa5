// The vector operations and scalars: PTO's rules for them, and the interpreter's results.
#include <fmt/ranges.h>

#include <cmath>
#include <functional>

#include "runtime/pto/interpret.hpp"
#include "runtime/pto/vector_operations.hpp"
#include "tests/support/programs/vector_samples.hpp"
#include "tests/support/support.hpp"

namespace fttt::pto::test {
namespace {

using enum Vector;

// Bundles 0 to 4 make its tiles, so a case's own are from 5 on.
struct Bench : Program {
  uint32_t wide = tensor({64, 4096, DType::fp32});
  uint32_t narrow = tensor({64, 4096, DType::bf16});
  Affine length = scalar_value(scalar({1, 48}));
  TileId a = rows_of(wide, 4, 48);
  TileId half = rows_of(narrow, 4, 48);
  TileId row = rows_of(wide, 1, 48);
  TileId column = rows_of(wide, 4, 1);
  TileId cube = tload({wide, {}, {}, 4, 64}, Layout::m16);

  TileId rows_of(uint32_t tensor, uint32_t rows, uint32_t columns, const Extent& room = {}) {
    return tload({tensor, {}, {}, rows, columns}, Layout::row_major, {}, room);
  }
  Source seen() const { return {cube, {}, 10}; }

  void edited(Vector code, const std::vector<Source>& sources, const std::function<void(Bundle&)>& change) {
    Bench trial = *this;
    trial.apply(code, sources);
    new_tile();
    Bundle bundle = trial.bundles().back();
    change(bundle);
    add(bundle);
  }
};

struct RuleCase {
  std::string_view outcome;  // A part of the message, or nothing for a legal program.
  std::function<void(Bench&)> write;
};

void expect_outcomes(std::string_view kind, std::initializer_list<RuleCase> cases) {
  for (const auto& [outcome, write] : cases) {
    Bench p;
    write(p);
    const auto checked = check(p, 2);
    const std::string message = checked ? "" : checked.error().error().message;
    INFO(to_string(p), message);
    CHECK(checked.has_value() == outcome.empty());
    CHECK(fttt::test::contains(message, kind));
    CHECK(fttt::test::contains(message, outcome));
  }
}

// One row of values through `write`, whose result is FP32.
std::vector<float> through(std::vector<float> values, const std::function<TileId(Program&, TileId)>& write,
                           uint32_t result_columns = 0) {
  const auto columns = static_cast<uint32_t>(values.size());
  if (result_columns == 0) result_columns = columns;
  Program p;
  const TileId x =
      p.tload({p.tensor({1, columns, DType::fp32}), {}, {}, 1, columns}, Layout::row_major, {}, {64, 0});
  p.tstore({p.tensor({1, result_columns, DType::fp32}), {}, {}, 1, result_columns}, write(p, x));
  std::array tensors{HostTensor{std::move(values)}, HostTensor{std::vector<float>(result_columns)}};
  const auto outcome = interpret(p, 1, RuleSet::none, tensors);
  if (!outcome) FAIL(outcome.error().error().message);
  return tensors[1].values;
}

// As text, so that NaNs and the signs of zeros count.
std::string shown(const std::vector<float>& values) { return fmt::format("{}", fmt::join(values, " ")); }

std::string applied(Vector code, const std::vector<float>& values, const VectorOptions& options = {}) {
  return shown(through(values, [&](Program& p, TileId x) { return p.apply(code, {x}, options); }));
}

std::string reduced(Vector code, const std::vector<float>& values) {
  const auto write = [&](Program& p, TileId x) {
    return p.apply(tcvt, {p.apply(code, {x})}, {.dtype = DType::fp32});
  };
  return shown(through(values, write, 1));
}

}  // namespace

TEST_CASE("each vector operation's code is the catalogue's, and its helper writes a legal bundle") {
  CHECK(find_vector_operation(FT_TT_PTO_TROWEXPANDEXPDIF)->operation().name == "TROWEXPANDEXPDIF");
  for (const VectorOperation& vector : all_vector_operations()) {
    Bench p;
    std::vector<Source> sources(vector.operation().sources, p.a);
    if (vector.form == Form::row_expand) sources.back() = p.column;
    if (vector.form == Form::column_expand) sources.back() = p.row;
    if (vector.function == Function::select) sources[0] = p.apply(tcmps, {p.a});
    p.apply(vector.code, sources);
    const auto checked = check(p, 1);
    CHECK_MESSAGE(checked.has_value(), checked.error().error().message);
  }
}

// clang-format off
TEST_CASE("vector bundles that PTO allows") {
  expect_outcomes("", {
      {"", [](Bench& p) { p.apply(tadd, {p.seen(), p.rows_of(p.wide, 4, 64, {16, 0})}); }},
      {"", [](Bench& p) { p.apply(tadd, {p.apply(textract, {p.seen()}, {.extent = {4, 48}}), p.a}); }},
      {"", [](Bench& p) { p.apply(textract, {p.a}, {.values = {Program::member(), p.length + -1}, .extent = {3, 1}}); }},
      {"", [](Bench& p) { p.apply(trowexpandexpdif, {p.half, p.apply(trowmax, {p.half})}, {.dtype = DType::fp32}); }},
      {"", [](Bench& p) { p.apply(tconcat, {p.a, p.column}); }},
      {"", [](Bench& p) { p.apply(ttri, {}, {.values = {constant(-65535), Program::member()}}); }},
      {"", [](Bench& p) { p.tload({p.wide, p.length + 15, {}, 1, 8}, Layout::row_major); }},
      {"", [](Bench& p) { p.edited(tneg, {p.row}, [](Bundle& b) { b.dimensions[1].reset(); }); }},
      {"", [](Bench& p) { p.edited(tadds, {p.a}, [](Bundle& b) { b.scalar.reset(); }); }},
  });
}

TEST_CASE("vector bundles that PTO forbids") {
  expect_outcomes("(TileLegality)", {
      {"source 1: it must be 4 x 48 FP32 RowMajor, but it is 4 x 48 BF16", [](Bench& p) { p.apply(tadd, {p.a, p.half}); }},
      {"but it is 1 x 48", [](Bench& p) { p.apply(tmul, {p.a, p.row}); }},
      {"a subview of it arrives row-major", [](Bench& p) { p.apply(texp, {p.cube}); }},
      {"a subview of it arrives row-major", [](Bench& p) { p.apply(tcvt, {p.cube}); }},
      {"must be 64 columns long, but they are 128", [](Bench& p) { p.apply(tadd, {p.a, p.rows_of(p.wide, 4, 48, {0, 128})}); }},
      {"room for 4 rows and the result for 16", [](Bench& p) { p.apply(tadd, {p.seen(), p.rows_of(p.wide, 4, 64)}); }},
      {"room for 32 rows and the result for 64", [](Bench& p) { p.apply(tcvt, {p.column}, {.dtype = DType::bf16}); }},
      {"it must be 4 x 1 FP32", [](Bench& p) { p.apply(trowexpandmul, {p.a, p.a}); }},
      {"must be 1 columns long", [](Bench& p) { p.apply(trowexpandmul, {p.a, p.rows_of(p.wide, 4, 1, {0, 2})}); }},
      {"it must be 1 x 48 FP32", [](Bench& p) { p.apply(tcolexpandadd, {p.a, p.a}); }},
      {"it must be 4 x 48 Predicate", [](Bench& p) { p.apply(tsels, {p.a, p.a}); }},
      {"but it is 4 x 48 Predicate", [](Bench& p) { p.apply(tadd, {p.a, p.apply(tcmps, {p.a})}); }},
      {"but it is 4 x 48 Predicate", [](Bench& p) { p.tstore({p.wide, {}, {}, 4, 48}, p.apply(tcmps, {p.a})); }},
      {"TEXP does not take S32", [](Bench& p) { p.apply(texp, {p.apply(tci, {})}); }},
      {"TCI does not take FP32", [](Bench& p) { p.apply(tci, {}, {.dtype = DType::fp32}); }},
      {"TTRI does not take BF16", [](Bench& p) { p.apply(ttri, {}, {.dtype = DType::bf16}); }},
      {"does not make BF16 from FP32", [](Bench& p) { p.apply(trowexpandexpdif, {p.a, p.column}, {.dtype = DType::bf16}); }},
      {"takes no data type in B.DATR", [](Bench& p) { p.apply(tneg, {p.a}, {.dtype = DType::bf16}); }},
      {"TCI makes one row", [](Bench& p) { p.apply(tci, {}, {.extent = {2, 8}}); }},
      {"the direction must be 0 to 1, but it can be 48", [](Bench& p) { p.apply(tci, {}, {.values = {Affine{}, p.length}}); }},
      {"the diagonal must be", [](Bench& p) { p.apply(ttri, {}, {.values = {p.length * 1366}}); }},
      {"first column must be 0 to 47, but it can be 48", [](Bench& p) { p.apply(textract, {p.a}, {.values = {Affine{}, p.length}, .extent = {4, 1}}); }},
      {"first row must be 0 to 0, but it can be 1", [](Bench& p) { p.apply(textract, {p.a}, {.values = {Program::member()}}); }},
      {"has no window of 5 x 48", [](Bench& p) { p.apply(textract, {p.a}, {.extent = {5, 0}}); }},
      {"it must be 4 x 48", [](Bench& p) { p.apply(tconcat, {p.a, p.row}); }},
      {"does not make 50", [](Bench& p) { p.apply(tconcat, {p.a, p.column}, {.extent = {0, 50}}); }},
      {"must be 0 to 5, not 6", [](Bench& p) { p.edited(tcmps, {p.a}, [](Bundle& b) { b.comparison = 6; }); }},
      {"takes no comparison", [](Bench& p) { p.apply(tneg, {p.a}, {.comparison = Comparison::less}); }},
      {"needs LB0", [](Bench& p) { p.edited(tneg, {p.a}, [](Bundle& b) { b.dimensions[0].reset(); }); }},
      {"LB1 must be 1 to 65535, not 0", [](Bench& p) { p.edited(tneg, {p.a}, [](Bundle& b) { b.dimensions[1] = 0; }); }},
      {"takes no scalar binding", [](Bench& p) { p.edited(trowsum, {p.a}, [](Bundle& b) { b.scalar.emplace(); }); }},
      {"must fill its bindings in order", [](Bench& p) { p.edited(tneg, {p.a}, [](Bundle& b) { std::swap(b.bindings[0].sources[0], b.bindings[0].sources[1]); }); }},
      {"at row 64 is outside", [](Bench& p) { p.tload({p.wide, p.length + 16, {}, 1, 8}, Layout::row_major); }},
      {"at row -1 is outside", [](Bench& p) { p.tload({p.wide, p.length + -2, {}, 1, 8}, Layout::row_major); }},
      {"at row 94 is outside", [](Bench& p) { p.tload({p.wide, p.begin_scalar_loop(0) * 2, {}, 1, 8}, Layout::row_major); p.end(); }},
  });
  expect_outcomes("(TileAllocation)", {
      {"a power of two long and at least 48, not 48", [](Bench& p) { p.edited(tneg, {p.a}, [](Bundle& b) { b.dimensions[2].reset(); }); }},
      {"does not fit size code 3", [](Bench& p) { p.edited(tneg, {p.a}, [](Bundle& b) { b.bindings[0].destination->size_code = 3; }); }},
      {"bits do not fit", [](Bench& p) { p.edited(tcmps, {p.rows_of(p.wide, 32, 64)}, [](Bundle& b) { b.bindings[0].destination->size_code = 1; }); }},
      {"at most 64 KiB", [](Bench& p) { p.apply(tcvt, {p.rows_of(p.narrow, 32, 1024)}, {.dtype = DType::fp32}); }},
  });
  expect_outcomes("(BundleControl)", {
      {"source count", [](Bench& p) { p.apply(tadd, {p.a}); }},
      {"takes 0 scalars", [](Bench& p) { p.apply(tneg, {p.a}, {.values = {p.length}}); }},
  });
}

TEST_CASE("vector bundles that libfttt declines, and malformed ones") {
  expect_outcomes("", {
      {"TMUL on S32", [](Bench& p) { const TileId x = p.apply(tci, {}); p.apply(tmul, {x, x}); }},
      {"TCVT from FP32 to S32", [](Bench& p) { p.apply(tcvt, {p.a}, {.dtype = DType::s32}); }},
      {"TEXPANDS on FP16", [](Bench& p) { p.apply(texpands, {}, {.dtype = DType::fp16}); }},
      {"only an integer operation's scalar may vary", [](Bench& p) { p.apply(tcmps, {p.a}, {.values = {p.length}}); }},
      {"0.5 is not a value of S32", [](Bench& p) { p.apply(tadds, {p.apply(tci, {})}, {.number = 0.5}); }},
      {"TADD takes no number", [](Bench& p) { p.apply(tadd, {p.a, p.a}, {.number = 2}); }},
      {"scalar 1 is not one of", [](Bench& p) { p.apply(tci, {}, {.values = {Affine{.per_scalar = {0, 1}}}}); }},
      {"scalar 1 is not one of", [](Bench& p) { p.begin_scalar_loop(1); }},
      {"at least 2 and at most 1", [](Bench& p) { p.scalar({2, 1}); }},
      {"at most 8 scalars", [](Bench& p) { for (int more = 0; more < 8; ++more) p.scalar({}); }},
  });
}
// clang-format on

TEST_CASE("what follows a loop whose count is a scalar must be legal for every count") {
  const auto outcome = [](uint32_t least, bool given_before, uint32_t columns) {
    Bench p;
    const TileId x = given_before ? p.a : p.new_tile();
    p.begin_scalar_loop(p.scalar({least, 3}));
    p.tload({p.wide, {}, {}, 4, columns}, Layout::row_major, x);
    p.end();
    p.apply(tneg, {x});
    const auto checked = check(p, 1);
    return checked ? std::nullopt : std::optional{checked.error().code};
  };
  CHECK(outcome(1, false, 48) == std::nullopt);
  CHECK(outcome(1, true, 16) == std::nullopt);
  CHECK(outcome(0, true, 48) == std::nullopt);
  CHECK(outcome(0, false, 48) == Errc::unsupported);
  CHECK(outcome(0, true, 16) == Errc::unsupported);
}

TEST_CASE("the interpreter gives PTO's special values") {
  const std::vector<float> special{0.F, -0.F, INFINITY, -INFINITY, -NAN, -4, 0x1p-140F};
  CHECK(applied(texp, special) == "1 1 inf 0 nan 0.01831564 1");
  CHECK(applied(trecip, special) == "inf -inf 0 -0 nan -0.25 inf");
  CHECK(applied(trsqrt, special) == "inf -inf 0 nan nan nan 1.1805916e+21");
  CHECK(applied(trelu, special) == "0 0 inf 0 nan 0 7.17e-43");
  CHECK(applied(tneg, special) == "-0 0 -inf inf nan 4 -7.17e-43");
  CHECK(applied(tmaxs, special, {.number = -0.0}) == "0 -0 inf -0 -0 -0 7.17e-43");
  CHECK(applied(tmins, special) == "0 -0 0 -inf 0 -4 0");
  const auto where = [&](Comparison comparison) {
    return shown(through(special, [&](Program& p, TileId x) {
      const TileId ones = p.apply(texpands, {}, {.number = 1, .extent = {1, 7}, .room = {64, 0}});
      return p.apply(tsels, {p.apply(tcmps, {x}, {.comparison = comparison}), ones});
    }));
  };
  CHECK(where(Comparison::equal) == "1 1 0 0 0 0 0");
  CHECK(where(Comparison::not_equal) == "0 0 1 1 1 1 1");
  CHECK(where(Comparison::less) == "0 0 0 1 0 1 0");
  CHECK(where(Comparison::greater) == "0 0 1 0 0 0 1");
  CHECK(where(Comparison::less_equal) == "1 1 0 1 0 1 0");
  CHECK(where(Comparison::greater_equal) == "1 1 1 0 0 0 1");
}

TEST_CASE("the interpreter folds a row from the left, and rounds to BF16 with ties to even") {
  CHECK(reduced(trowsum, {0x1p24F, 1, 1, -0x1p24F}) == "0");
  CHECK(reduced(trowsum, {1, 1, 0x1p24F, -0x1p24F}) == "2");
  CHECK(reduced(trowmax, {NAN, -3, NAN, -2}) == "-2");
  CHECK(reduced(trowmin, {NAN, NAN}) == "nan");
  CHECK(reduced(trowargmax, {NAN, 1, 7, NAN, 7}) == "2");
  CHECK(reduced(trowargmax, {-0.F, 0.F, 0.F}) == "1");
  const auto there_and_back = [](Program& p, TileId x) {
    return p.apply(tcvt, {p.apply(tcvt, {x}, {.dtype = DType::bf16})}, {.dtype = DType::fp32});
  };
  CHECK(shown(through({257, 259, -257.5F, 3.4e38F}, there_and_back)) == "256 260 -258 inf");
  const auto count_down = [](Program& p, TileId /*x*/) {
    return p.apply(tcvt, {p.apply(tci, {}, {.values = {constant(1), constant(1)}, .extent = {1, 3}})},
                   {.dtype = DType::fp32});
  };
  CHECK(shown(through({0, 0, 0}, count_down)) == "1 0 -1");
}

TEST_CASE("the interpreter runs a decoder's kernels as plain double-precision code does") {
  for (const uint32_t rows : {1, 5}) {
    for (const fttt::test::KernelSample& sample : fttt::test::kernel_samples(rows)) {
      for (const auto& scalars : sample.launches)
        expect_wanted(sample, scalars, interpreted_with(sample, scalars).back());
    }
  }
}

TEST_CASE("the interpreter refuses scalars that the program did not declare") {
  ft_tt::pto::Program p;
  p.scalar(2, 5);
  CHECK(p.interpret(1, {}, {5U}).has_value());
  CHECK(fttt::test::contains(p.interpret(1, {}, {6U}).error().message, "scalar 0 must be 2 to 5, not 6"));
  CHECK(fttt::test::contains(p.interpret(1, {}).error().message, "declares 1 scalars, but 0 were given"));
}

TEST_CASE("a listing shows scalars, numbers and comparisons") {
  Bench p;
  p.begin_scalar_loop(0);
  p.apply(tmuls, {p.half}, {.number = 0.5});
  p.apply(tcmps, {p.apply(tci, {})}, {.values = {p.length + -1}, .comparison = Comparison::less_equal});
  p.end();
  for (const char* part : {"s0: 1 to 48", "for i0 < s0:", "TMULS BF16 4x48, t1, 0.5", "-1+s0, LE"})
    CHECK_MESSAGE(fttt::test::contains(to_string(p), part), to_string(p));
}

}  // namespace fttt::pto::test
