// NaN and infinity in operands, which the matrix unit cannot compute with.
#include <bit>
#include <cmath>
#include <fttt/fttt.hpp>
#include <random>

#include "tests/support/device.hpp"
#include "tests/support/public.hpp"

namespace fttt::test {
namespace {

// The least fp32 value that rounds to infinity in bf16.
constexpr float overflows_bf16 = 0x1.FFp127F;

class NonFiniteRig {
 public:
  static constexpr uint32_t k = 37, n = 37;

  NonFiniteRig() {
    ft_tt_set_log_callback(
        [](void* user, const char* text) {
          static_cast<std::vector<std::string>*>(user)->emplace_back(text);
        },
        &warnings);
  }
  ~NonFiniteRig() { ft_tt_set_log_callback(nullptr, nullptr); }
  NonFiniteRig(const NonFiniteRig&) = delete;
  NonFiniteRig& operator=(const NonFiniteRig&) = delete;

  std::vector<float> values(size_t count) {
    std::vector<float> made(count);
    for (float& value : made) value = static_cast<float>(random() % 17) / 8 - 1;
    return made;
  }

  ft_tt::Tensor weight_of(uint32_t outputs) {
    return ok(ft_tt::make_weight(device, {0, FT_TT_FORMAT_BF16, k, outputs, 0, 0, nullptr},
                                 values(size_t{k} * outputs)));
  }

  void run(const ft_tt::Plan& plan, std::initializer_list<ft_tt_operand> operands) const {
    ok(device.wait(ok(plan.launch(operands))));
  }

  std::mt19937 random{12};
  std::vector<std::string> warnings;
  ft_tt::Device device{open_handle()};
  ft_tt::Tensor weight = weight_of(n);
};

// How many differ in their bits, where any NaN equals any other.
size_t differing(std::span<const float> got, std::span<const float> wanted) {
  size_t count = 0;
  for (size_t i = 0; i < got.size(); i++) {
    const bool same = std::bit_cast<uint32_t>(got[i]) == std::bit_cast<uint32_t>(wanted[i]);
    count += same || (std::isnan(got[i]) && std::isnan(wanted[i])) ? 0 : 1;
  }
  return count;
}

std::vector<float> with_nan_row(std::vector<float> matrix, size_t row, size_t columns) {
  std::ranges::fill(std::span{matrix}.subspan(row * columns, columns), NAN);
  return matrix;
}

TEST_CASE_FIXTURE(NonFiniteRig, "not finite: such a row of x gives NaN, and leaves the other rows alone") {
  // The results return in one piece, in announced pieces, and through scratch DRAM.
  for (const auto& [m, outputs] : {std::pair{3U, n}, {40U, 96U}, {40U, 4000U}}) {
    const ft_tt::Tensor w = weight_of(outputs);
    const ft_tt::Plan plan =
        ok(ft_tt::Plan::matmul(w, m, {.relu = true}, {.group_rows = 1, .group_columns = 2}));
    const std::vector<float> x = values(size_t{m} * k);
    std::vector<float> clean(size_t{m} * outputs), y(clean.size());
    run(plan, {ft_tt::in(x), ft_tt::on_card(w), ft_tt::out(clean)});
    for (const float bad : {NAN, -NAN, INFINITY, -INFINITY, overflows_bf16, -overflows_bf16}) {
      const size_t at = std::isnan(bad) ? random() % x.size() : bad > 0 ? x.size() - 1 : 0;
      CAPTURE(bad);
      std::vector<float> spoiled = x;
      spoiled[at] = bad;
      warnings.clear();
      run(plan, {ft_tt::in(spoiled), ft_tt::on_card(w), ft_tt::out(y)});
      CHECK(differing(y, with_nan_row(clean, at / k, outputs)) == 0);
      REQUIRE(warnings.size() == 1);
      CHECK(contains(warnings[0], fmt::format("row {}, column {}", at / k, at % k)));
      if (outputs > 96) break;
    }
  }
}

TEST_CASE_FIXTURE(NonFiniteRig, "not finite: queued launches do not share their marks or their warnings") {
  const ft_tt::Plan plan = ok(ft_tt::Plan::matmul(weight, 2));
  std::vector<float> x = values(2 * k), clean(2 * n), first(2 * n), second(2 * n);
  x[0] = std::nextafter(overflows_bf16, 0.0F);
  run(plan, {ft_tt::in(x), ft_tt::on_card(weight), ft_tt::out(clean)});
  CHECK(warnings.empty());
  std::vector<float> spoiled = x;
  spoiled[1] = spoiled[k] = spoiled[k + 1] = NAN;
  ok(plan.launch({ft_tt::in(spoiled), ft_tt::on_card(weight), ft_tt::out(first)}));
  run(plan, {ft_tt::in(x), ft_tt::on_card(weight), ft_tt::out(second)});
  CHECK(differing(first, std::vector<float>(2 * n, NAN)) == 0);
  CHECK(same_bits(second, clean));
  CHECK(warnings.size() == 1);
}

TEST_CASE_FIXTURE(NonFiniteRig, "not finite: bf16 host values, in and out") {
  const ft_tt::Plan plan = ok(ft_tt::Plan::matmul(weight, 3, {.bf16_output = true}));
  const auto multiply = [&](const std::vector<uint16_t>& x) {
    std::vector<uint16_t> y(3 * n);
    run(plan, {{nullptr, x.data(), nullptr, x.size(), FT_TT_FORMAT_BF16, 0, 0},
               ft_tt::on_card(weight),
               {nullptr, nullptr, y.data(), y.size(), FT_TT_FORMAT_BF16, 0, 0}});
    std::vector<float> wide(y.size());
    std::ranges::transform(y, wide.begin(), tile::from_bf16);
    return wide;
  };
  const std::vector<uint16_t> ones(3 * k, 0x3F80);
  const std::vector<float> clean = multiply(ones);
  for (const auto& [at, bits] : {std::pair{0U, 0x7F80}, {k, 0xFF80}, {3 * k - 1, 0x7F81}, {5U, 0xFFFF}}) {
    std::vector<uint16_t> x = ones;
    x[at] = bits;
    CHECK(differing(multiply(x), with_nan_row(clean, at / k, n)) == 0);
  }
  CHECK(warnings.size() == 4);
}

TEST_CASE_FIXTURE(NonFiniteRig, "not finite: a bias or an addend passes into its own results") {
  constexpr uint32_t m = 3;
  for (const auto& [bias, relu] : {std::pair{true, false}, {true, true}, {false, false}, {false, true}}) {
    const ft_tt::Plan plan =
        ok(ft_tt::Plan::matmul(weight, m, {.bias = bias, .accumulate = !bias, .relu = relu}));
    const std::vector<float> x = values(m * k);
    std::vector<float> addend = values(bias ? n : m * n), wanted(m * n), y(m * n);
    addend[9] = overflows_bf16;  // An addend stays fp32.
    warnings.clear();
    run(plan, {ft_tt::in(x), ft_tt::on_card(weight), ft_tt::out(wanted), ft_tt::in(addend)});
    addend[0] = NAN, addend[1] = -NAN, addend[20] = INFINITY, addend.back() = -INFINITY;
    for (size_t i = 0; i < wanted.size(); i++) {
      const float added = addend[i % addend.size()];
      if (!std::isfinite(added)) wanted[i] = relu && added < 0 ? 0 : added;
    }
    run(plan, {ft_tt::in(x), ft_tt::on_card(weight), ft_tt::out(y), ft_tt::in(addend)});
    CHECK(differing(y, wanted) == 0);
    CHECK(warnings.size() == 1);
  }
}

TEST_CASE_FIXTURE(NonFiniteRig, "not finite: a row is followed through tensors in DRAM") {
  constexpr uint32_t m = 4;
  const ft_tt::Plan plan = ok(ft_tt::Plan::matmul(weight, m, {.bf16_output = true}));
  const ft_tt::Tensor hidden = ok(device.tensor(m, n, FT_TT_FORMAT_BF16));
  const auto second_layer = [&] {
    std::vector<float> y(m * n);
    run(plan, {ft_tt::on_card(hidden), ft_tt::on_card(weight), ft_tt::out(y)});
    return y;
  };
  const std::vector<float> x = values(m * k);
  std::vector<float> clean_hidden(m * n), read(m * n);
  run(plan, {ft_tt::in(x), ft_tt::on_card(weight), ft_tt::on_card(hidden)});
  ok(hidden.read(clean_hidden));
  const std::vector<float> clean = second_layer();

  ok(plan.launch({ft_tt::in(with_nan_row(x, 2, k)), ft_tt::on_card(weight), ft_tt::on_card(hidden)}));
  CHECK(differing(second_layer(), with_nan_row(clean, 2, n)) == 0);
  ok(hidden.read(read));
  CHECK(differing(read, with_nan_row(clean_hidden, 2, n)) == 0);

  std::vector<float> written = clean_hidden;
  written[n + 3] = -INFINITY;
  ok(hidden.write(written));
  ok(hidden.read(read));
  CHECK(same_bits(read, written));
  CHECK(differing(second_layer(), with_nan_row(clean, 1, n)) == 0);

  warnings.clear();
  run(plan, {ft_tt::in(x), ft_tt::on_card(weight), ft_tt::on_card(hidden)});
  CHECK(same_bits(second_layer(), clean));
  CHECK(warnings.empty());
}

TEST_CASE_FIXTURE(NonFiniteRig, "not finite: a tile program warns, and what it stores replaces the marks") {
  ft_tt::pto::Program program;
  const auto from = program.tensor(2, 32, FT_TT_FORMAT_BF16), to = program.tensor(2, 64, FT_TT_FORMAT_BF16);
  program.tstore(to.block(0, 32, 2, 32), program.tload(from.block(0, 0, 2, 32), ft_tt::pto::m16));
  const ft_tt::Plan plan = ok(ft_tt::Plan::program(device, program));
  const ft_tt::Tensor tensor = ok(device.tensor(2, 64, FT_TT_FORMAT_BF16));
  ok(tensor.write(std::vector<float>(128, NAN)));
  std::vector<float> ones(64, 1), read(128), wanted(128, 1);
  ones[33] = wanted[97] = INFINITY;
  run(plan, {ft_tt::in(ones), ft_tt::on_card(tensor)});
  ok(tensor.read(read));
  CHECK(differing(read, with_nan_row(with_nan_row(wanted, 0, 32), 2, 32)) == 0);
  REQUIRE(warnings.size() == 1);
  CHECK(contains(warnings[0], "operand 0 has NaN or infinity in 1 of its 2 rows, first at row 1, column 1"));
}

}  // namespace
}  // namespace fttt::test
