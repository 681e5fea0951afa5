// Users' programs on the device under test.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <fttt/launch.hpp>
#include <fttt/model.hpp>
#include <numeric>

#include "runtime/backend/fake.hpp"
#include "runtime/capi/handles.hpp"
#include "runtime/capi/pto_program.hpp"
#include "runtime/fake/chip.hpp"
#include "tests/device/programs/estimate.hpp"
#include "tests/device/programs/launching.hpp"
#include "tests/support/card.hpp"
#include "tests/support/process.hpp"
#include "tests/support/programs/mutation.hpp"
#include "tests/support/support.hpp"

namespace fttt::test {
namespace {

ft_tt::PlanOptions placement(const Sample& sample, uint32_t seed) {
  return {.sharing = seed % 5 == 0 ? FT_TT_SHARING_READ : FT_TT_SHARING_MULTICAST,
          .group_rows = sample.group_rows,
          .group_columns = sample.group_columns,
          .leader = seed % sample.members()};
}

void expect_within_bound(const Sample& sample, const std::vector<std::vector<float>>& results) {
  const auto estimates = estimate(sample);
  const auto expected = interpreted(sample);
  for (size_t tensor = 0; tensor < results.size(); ++tensor) {
    const SampleTensor& declared = sample.tensors[tensor];
    if (!declared.is_result) continue;
    // The checker's operations, run on plain matrices, give the interpreter's very bits.
    CHECK(std::ranges::equal(estimates[tensor], expected[tensor], {}, &Estimate::value));
    for (size_t index = 0; index < results[tensor].size(); ++index) {
      const float bound = estimates[tensor][index].bound;
      if (std::abs(results[tensor][index] - expected[tensor][index]) <= bound) continue;
      FAIL_CHECK("tensor ", tensor, std::string{declared.on_card ? " (DRAM) [" : " (host) ["},
                 index / declared.columns, ", ", index % declared.columns, "] is ", results[tensor][index],
                 ", not ", expected[tensor][index], " +- ", bound);
      break;
    }
  }
}

}  // namespace

TEST_CASE("random programs agree with the interpreter within the bound, and with the fake bit for bit") {
  const ft_tt::Device device{open_handle()};
  // Another board with no host memory: a second opinion even when the device under test is the fake too.
  const ft_tt::Device fake{open_handle("standin-pci:board=p100a,seed=7")};
  const uint32_t seeds = seed_count(20);
  uint32_t too_large = 0;
  for (uint32_t seed = 0; seed < seeds; ++seed) {
    const Sample sample = random_sample(seed);
    INFO("seed ", seed, ", group ", sample.group_rows, "x", sample.group_columns, "\n",
         sample.program.listing());
    const auto plan = ft_tt::Plan::program(device, sample.program, placement(sample, seed));
    if (!plan) {
      INFO(plan.error().message);
      CHECK((contains(plan.error().message, "tiles at once") ||
             contains(plan.error().message, "bytes of L1") || contains(plan.error().message, "steps")));
      ++too_large;
      continue;
    }
    const auto results = launched(device, *plan, sample, {}, seed % 3 == 0);
    expect_within_bound(sample, results);
    if (device_spec() == "fake" && seed % 4 != 1) continue;
    const auto second = ok(ft_tt::Plan::program(fake, sample.program, placement(sample, seed + 1)));
    CHECK(std::ranges::equal(results, launched(fake, second, sample), have_same_bits));
  }
  CHECK(too_large <= seeds / 10);
}

TEST_CASE("the bound is nearly reached when seven products are each half a unit of the eighth") {
  Sample sample;
  sample.tensors = {{1, 8, FT_TT_FORMAT_BF16, false, false, false, std::vector(8, 0x1p-5F)},
                    {8, 1, FT_TT_FORMAT_BF16, true, true, false, std::vector(8, 0x1p-6F)},
                    {1, 1, FT_TT_FORMAT_FP32, false, false, true, {0}}};
  sample.tensors[0].values[0] = sample.tensors[1].values[0] = 1;
  ft_tt::pto::Program& p = sample.program;
  const auto a = p.tload(p.tensor(1, 8, FT_TT_FORMAT_BF16).block(0, 0, 1, 8), ft_tt::pto::m16);
  const auto b = p.tload(p.weight(8, 1, FT_TT_FORMAT_BF16).block(0, 0, 8, 1), ft_tt::pto::n8);
  p.tstore(p.tensor(1, 1, FT_TT_FORMAT_FP32).block(0, 0, 1, 1), p.tgemv(a, b));

  const ft_tt::Device device{open_handle()};
  const float result = launched(device, ok(ft_tt::Plan::program(device, p)), sample)[2][0];
  const Estimate expected = estimate(sample)[2][0];
  CHECK(std::abs(result - expected.value) <= expected.bound);
  CHECK(std::abs(result - expected.value) > 0.8F * expected.bound);
}

TEST_CASE("random illegal programs fault without touching the device" * only_on_fake()) {
  const ft_tt::Device device = ok(ft_tt::Device::open("fake"));
  const fake::Chip& chip = *fake_behind(device.get()->device->card().slot());
  for (uint32_t seed = 0; seed < seed_count(6); ++seed) {
    const Sample sample = random_sample(seed);
    const uint64_t accesses = chip.counters().bar_accesses;
    for (uint32_t trial = 0; trial < 40; ++trial) {
      const Broken broken = break_a_rule(sample.program.get()->program, 40 * seed + trial);
      const ft_tt::pto::Program program;
      program.get()->program = broken.program;
      const auto plan = ft_tt::Plan::program(device, program, placement(sample, seed));
      REQUIRE_FALSE(plan.has_value());
      const ft_tt::pto::Rejection rejection = ft_tt::pto::rejection_of(plan.error());
      CHECK(rejection.code == FT_TT_EPTO);
      CHECK(static_cast<pto::Fault>(rejection.fault) == broken.fault);
      CHECK(rejection.bundle == broken.bundle);
    }
    CHECK(chip.counters().bar_accesses == accesses);
  }
  // The counter does see a plan that is made.
  const uint64_t written_bytes = chip.counters().bar_write_bytes;
  ok(ft_tt::Plan::program(device, random_sample(0).program, placement(random_sample(0), 0)));
  CHECK(chip.counters().bar_write_bytes > written_bytes);
}

TEST_CASE("tiles of several tile rows are moved and stored in every layout that holds them") {
  const ft_tt::Device device{open_handle()};
  for (const ft_tt_pto_layout layout : {ft_tt::pto::row_major, ft_tt::pto::n8}) {
    for (const ft_tt_tensor_format format : {FT_TT_FORMAT_BF16, FT_TT_FORMAT_FP32}) {
      for (const bool on_card : {false, true}) {
        INFO("layout ", layout, ", format ", format, ", on the card ", on_card);
        Sample sample;
        sample.tensors = {{102, 122, format, false, on_card, false}, {70, 90, format, false, on_card, true}};
        for (SampleTensor& tensor : sample.tensors) {
          for (uint32_t index = 0; index < tensor.rows * tensor.columns; ++index)
            tensor.values.push_back(index % 251);
        }
        ft_tt::pto::Program& p = sample.program;
        const auto from = p.tensor(102, 122, format);
        const auto to = p.tensor(70, 90, format);
        p.tstore(to.block(0, 0, 70, 90), p.tmov(p.tload(from.block(32, 32, 70, 90), layout)));
        CHECK(launched(device, ok(ft_tt::Plan::program(device, p)), sample) == interpreted(sample));
      }
    }
  }
}

TEST_CASE("queued launches that store parts of one host array leave the rest of it alone") {
  const ft_tt::Device device{open_handle()};
  // The taller one passes through scratch DRAM.
  for (const uint32_t rows : {96U, 3200U}) {
    constexpr uint32_t columns = 170;
    const std::vector<float> ones(size_t{32} * 32, 1);
    std::vector<float> y(size_t{rows} * columns, 0.1234567F), expected = y;
    ft_tt::Ticket last = 0;
    for (const uint32_t left : {0U, 32U}) {
      ft_tt::pto::Program p;
      const auto tile = p.tload(p.tensor(32, 32, FT_TT_FORMAT_BF16).block(0, 0, 32, 32), ft_tt::pto::m32);
      const auto to = p.tensor(rows, columns, FT_TT_FORMAT_BF16);
      p.tensor(1 << 14, 1 << 14, FT_TT_FORMAT_BF16);  // Unused, so its operand may be zeros.
      p.repeat(2, [&](ft_tt::pto::Offset i) {
        p.repeat(3, [&](ft_tt::pto::Offset) {
          p.tstore(to.block(i * -64 + 64, ft_tt::pto::member * 64 + left, 32, 32), tile);
        });
      });
      const ft_tt::Plan plan = ok(ft_tt::Plan::program(device, p, {.group_rows = 1, .group_columns = 2}));
      last = ok(plan.launch({ft_tt::in(ones), ft_tt::out(y), {}}));
      REQUIRE(p.interpret(2, {ft_tt::in(ones), ft_tt::out(expected), {}}).has_value());
    }
    ok(device.wait(last));
    CHECK(std::ranges::count(y, 1.0F) == 8 * 32 * 32);
    CHECK(have_same_bits(y, expected));
  }
}

TEST_CASE("weights are kept in L1 in every loop that gains by it, and not where a long stream would lose") {
  const ft_tt::Device device{open_handle()};
  const auto kept_loops = [&](uint32_t repeats, uint32_t streamed) {
    Sample sample;
    sample.tensors = {{32, 32, FT_TT_FORMAT_BF16, false, false, false},
                      {32, 32 * 64, FT_TT_FORMAT_BF16, true, true, false},
                      {32, 32, FT_TT_FORMAT_FP32, false, false, true}};
    for (SampleTensor& tensor : sample.tensors) {
      for (uint32_t index = 0; index < tensor.rows * tensor.columns; ++index)
        tensor.values.push_back(index % 7);
    }
    ft_tt::pto::Program& p = sample.program;
    const auto a = p.tload(p.tensor(32, 32, FT_TT_FORMAT_BF16).block(0, 0, 32, 32), ft_tt::pto::m32);
    const auto w = p.weight(32, 32 * 64, FT_TT_FORMAT_BF16);
    const auto b = p.tload(w.block(0, 0, 32, 32), ft_tt::pto::n8);
    const auto sum = p.tmatmul(a, b);
    const auto add = [&](ft_tt::pto::Offset column) {
      p.tmatmul_acc(sum, a, p.tload(w.block(0, column, 32, 32), ft_tt::pto::n8, b), {.into = sum});
    };
    for (const uint32_t column : {32U, 64U}) p.repeat(repeats, [&](ft_tt::pto::Offset) { add(column); });
    p.repeat(streamed, [&](ft_tt::pto::Offset i) { add(i * 32); });
    p.tstore(p.tensor(32, 32, FT_TT_FORMAT_FP32).block(0, 0, 32, 32), sum);

    const ft_tt::Plan plan = ok(ft_tt::Plan::program(device, p));
    CHECK(launched(device, plan, sample) == interpreted(sample));
    const std::string text{ok(plan.explain())};
    size_t count = 0;
    for (size_t at = text.find("kept in L1"); at != text.npos; at = text.find("kept in L1", at + 1)) ++count;
    return count;
  };
  CHECK(kept_loops(12, 2) == 2);
  CHECK(kept_loops(2, 2) == 0);
  CHECK(kept_loops(12, 64) == 0);
}

TEST_CASE("the interpreter reads weights and dense tensors back from the card") {
  constexpr uint32_t k = 70;
  constexpr uint32_t n = 45;
  const ft_tt::Device device{open_handle()};
  std::vector<float> experts(2 * n * k);
  for (size_t index = 0; index < experts.size(); ++index) experts[index] = static_cast<float>(index % 13) - 6;
  const ft_tt::Tensor w =
      ok(ft_tt::make_weight(device, {0, FT_TT_FORMAT_BFP4_B, k, n, 2, 0, nullptr}, experts));
  std::vector<float> x(k);
  std::iota(x.begin(), x.end(), 1.0F);
  const ft_tt::Tensor card_x = put_on_card(device, {1, k, FT_TT_FORMAT_BF16, false, true, false, x});

  ft_tt::pto::Program p;
  const auto a = p.tload(p.tensor(1, k, FT_TT_FORMAT_BF16).block(0, 0, 1, k), ft_tt::pto::m16);
  const auto b = p.tload(p.weight(k, n, FT_TT_FORMAT_BFP4_B).block(0, 0, k, n), ft_tt::pto::n8);
  p.tstore(p.tensor(1, n, FT_TT_FORMAT_FP32).block(0, 0, 1, n), p.tgemv(a, b));
  std::vector<float> y(n);
  REQUIRE(p.interpret(1, {on_card(card_x), on_card(w, 1), ft_tt::out(y)}).has_value());
  for (uint32_t column = 0; column < n; ++column) {
    CHECK(y[column] == std::inner_product(x.begin(), x.end(), &experts[(n + column) * k], 0.0F));
  }

  CHECK_FALSE(p.interpret(1, {on_card(card_x), on_card(w, 2), ft_tt::out(y)}).has_value());
  CHECK_FALSE(p.interpret(1, {on_card(w), on_card(w), ft_tt::out(y)}).has_value());
  const ft_tt::Tensor card_y = ok(device.tensor(1, n, FT_TT_FORMAT_FP32));
  CHECK_FALSE(p.interpret(1, {on_card(card_x), on_card(w), on_card(card_y)}).has_value());
}

TEST_CASE("a view off tile boundaries is legal, and planning it is unsupported") {
  const ft_tt::Device device{open_handle()};
  ft_tt::pto::Program p;
  const auto a = p.tload(p.tensor(4, 64, FT_TT_FORMAT_BF16).block(0, 0, 4, 64), ft_tt::pto::m32);
  const auto b = p.tload(p.weight(32, 32, FT_TT_FORMAT_BF16).block(0, 0, 32, 32), ft_tt::pto::n8);
  p.tmatmul(a.subview(3, {5}), b);
  CHECK(p.check().has_value());
  const auto plan = ft_tt::Plan::program(device, p);
  REQUIRE_FALSE(plan.has_value());
  const ft_tt::pto::Rejection rejection = ft_tt::pto::rejection_of(plan.error());
  CHECK(rejection.code == FT_TT_ENOTSUP);
  CHECK(rejection.bundle == 2);
  CHECK(rejection.operand == "A");
}

TEST_CASE("the manual's perceptron agrees with the interpreter" *
          skip_if(device_spec().starts_with("standin"), "another process cannot reach the stand-in")) {
  const std::string out = run_ok({build_path("examples/perceptron")}, {"FTTT_DEVICE=" + device_spec()});
  const std::string label = "relative RMS difference from the interpreter: ";
  REQUIRE(out.starts_with(label));
  const double difference = std::stod(out.substr(label.size()));
  CHECK(difference > 0);
  CHECK(difference < 5e-3);
}

}  // namespace fttt::test
