// The public interface, as a caller meets it.
#include <algorithm>
#include <array>
#include <fttt/fttt.hpp>

#include "tests/support/support.hpp"

namespace fttt::test {
namespace {

// y[j] = (j + 1) * the sum of x, for a K of 4 and an N of 3.
ft_tt::Tensor small_weight(const ft_tt::Device& device) {
  const std::array<float, 12> values = {1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3};
  const ft_tt_weight_options options{sizeof options, FT_TT_FORMAT_BF16, 4, 3, 0, 0, nullptr};
  ft_tt_tensor* weight = nullptr;
  REQUIRE(ft_tt_weight_create(device.get(), &options, values.data(), values.size(), &weight) == FT_TT_OK);
  return ft_tt::Tensor{weight};
}

template <class T>
bool refused(const ft_tt::Result<T>& result, int code, std::string_view part) {
  if (result) return false;
  INFO(result.error().message);
  CHECK(contains(result.error().message, part));
  return result.error().code == code;
}

constexpr std::array<float, 4> small_x = {1, 2, 3, 4};

}  // namespace

TEST_CASE("a launch with a bias and ReLU goes through the C++ layer") {
  const ft_tt::Device device = ft_tt::Device::open("fake").value();
  const ft_tt::Tensor weight = small_weight(device);
  const ft_tt::Plan plan =
      ft_tt::Plan::matmul(weight, 1, {.bias = true, .relu = true}, {.group_rows = 2, .group_columns = 3})
          .value();
  const std::array<float, 3> bias = {0.5, -25, 1};
  std::array<float, 3> y{};
  REQUIRE(device.wait(
      plan.launch({ft_tt::in(small_x), ft_tt::on_card(weight), ft_tt::out(y), ft_tt::in(bias)}).value()));
  CHECK(y == std::array<float, 3>{10.5, 0, 31});
  CHECK(plan.info()->cores == 1);
  CHECK(plan.info()->max_destinations == 3);
  CHECK(contains(*plan.explain(), "TGEMV_BIAS"));
  CHECK(device.counters()->launches == 1);
  CHECK(device.counters()->boots == 1);
  CHECK(device.info()->usable_cores == 119);
}

TEST_CASE("wrong operands and options are refused, and nothing is launched") {
  const ft_tt::Device device = ft_tt::Device::open("fake").value();
  const ft_tt::Device other = ft_tt::Device::open("fake").value();
  const ft_tt::Tensor weight = small_weight(device);
  const ft_tt::Tensor dense = device.tensor(1, 4, FT_TT_FORMAT_FP32).value();
  const ft_tt::Plan plan = ft_tt::Plan::matmul(weight, 1).value();
  std::array<float, 3> y{};
  const ft_tt_operand x = ft_tt::in(small_x);
  const ft_tt_operand w = ft_tt::on_card(weight);

  CHECK(refused(plan.launch({x, w}), FT_TT_EINVAL, "takes 3 operands"));
  CHECK(refused(plan.launch({ft_tt::in(y), w, ft_tt::out(y)}), FT_TT_EINVAL, "operand 0: it has 3 values"));
  CHECK(refused(plan.launch({x, w, ft_tt::in(y)}), FT_TT_EINVAL, "no output"));
  CHECK(refused(plan.launch({x, x, ft_tt::out(y)}), FT_TT_EINVAL, "must be a tensor on the card"));
  CHECK(refused(plan.launch({ft_tt::on_card(dense), w, ft_tt::out(y)}), FT_TT_EINVAL, "1 x 4 BF16"));
  CHECK(refused(plan.launch({x, ft_tt::on_card(weight, 1), ft_tt::out(y)}), FT_TT_EINVAL, "no expert 1"));
  CHECK(refused(plan.launch({x, ft_tt::on_card(small_weight(other)), ft_tt::out(y)}), FT_TT_EINVAL,
                "another device"));
  ft_tt_operand stray = x;
  stray.expert = 3;
  CHECK(refused(plan.launch({stray, w, ft_tt::out(y)}), FT_TT_EINVAL, "names an expert"));
  stray = w;
  stray.count = 5;
  CHECK(refused(plan.launch({x, stray, ft_tt::out(y)}), FT_TT_EINVAL, "give one"));
  CHECK(refused(ft_tt::Plan::matmul(weight, 1, {}, {.group_rows = 9, .group_columns = 2}), FT_TT_EINVAL,
                "multicasts"));
  CHECK(ft_tt::Plan::matmul(weight, 1, {},
                            {.sharing = FT_TT_SHARING_READ, .group_rows = 9, .group_columns = 2}));
  CHECK(refused(ft_tt::Plan::matmul(dense, 1), FT_TT_EINVAL, "not a weight"));
  CHECK(
      refused(ft_tt::Plan::matmul(weight, 1, {.bias = true, .accumulate = true}), FT_TT_ENOTSUP, "not both"));
  CHECK(refused(ft_tt::Plan::matmul(weight, 1, {}, {.leader = 0}), FT_TT_EINVAL, "needs group_rows"));
  CHECK(refused(ft_tt::make_weight(device, {0, FT_TT_FORMAT_FP32, 2, 2, 0, 0, nullptr}, small_x),
                FT_TT_EINVAL, "BFP8_B"));
  CHECK(refused(device.tensor(0, 4, FT_TT_FORMAT_FP32), FT_TT_EINVAL, "0 x 4"));
  CHECK(refused(device.tensor(UINT32_MAX, UINT32_MAX, FT_TT_FORMAT_FP32), FT_TT_ENOMEM, ""));
  CHECK(refused(dense.write(y), FT_TT_EINVAL, "3 values"));
  CHECK(refused(device.wait(1000), FT_TT_EINVAL, "ticket 1000"));
  CHECK(device.counters()->launches == 0);
}

TEST_CASE("a wait of zero only looks, and polling with it finishes a launch") {
  const ft_tt::Device device = ft_tt::Device::open("fake").value();
  const ft_tt::Tensor weight = small_weight(device);
  std::array<float, 3> y{};
  const ft_tt::Ticket ticket = ft_tt::Plan::matmul(weight, 1)
                                   ->launch({ft_tt::in(small_x), ft_tt::on_card(weight), ft_tt::out(y)})
                                   .value();
  CHECK(refused(device.wait(ticket, std::chrono::milliseconds{-5}), FT_TT_ETIMEDOUT, "not finished yet"));
  int looks = 0;
  while (looks < 1000 && ft_tt_wait(device.get(), ticket, 0) == FT_TT_ETIMEDOUT) looks++;
  CHECK(y == std::array<float, 3>{10, 20, 30});
}

TEST_CASE("the header's version is the library's") {
  CHECK(fmt::format("{}.{}.{}", FT_TT_VERSION_MAJOR, FT_TT_VERSION_MINOR, FT_TT_VERSION_PATCH) ==
        ft_tt_version());
}

TEST_CASE("structs of older and newer callers are honoured") {
  const ft_tt::Device device = ft_tt::Device::open("fake").value();
  ft_tt_device_info info{};
  info.size = offsetof(ft_tt_device_info, banks);
  info.banks = 77;
  CHECK(ft_tt_device_get_info(device.get(), &info) == FT_TT_OK);
  CHECK(info.grid_rows == 10);
  CHECK(info.banks == 77);
  struct {
    ft_tt_device_info known;
    uint64_t later;
  } longer{};
  longer.known.size = sizeof longer;
  CHECK(ft_tt_device_get_info(device.get(), &longer.known) == FT_TT_OK);
  CHECK(longer.known.size == sizeof longer.known);

  struct {
    ft_tt_matmul_options known;
    uint32_t later;
  } newer{};
  newer.known.size = sizeof newer;
  const ft_tt::Tensor weight = small_weight(device);
  ft_tt_plan* plan = nullptr;
  CHECK(ft_tt_plan_matmul(weight.get(), 1, &newer.known, nullptr, &plan) == FT_TT_OK);
  ft_tt_plan_close(plan);
  newer.later = 1;
  CHECK(ft_tt_plan_matmul(weight.get(), 1, &newer.known, nullptr, &plan) == FT_TT_ENOTSUP);
  for (const ft_tt_matmul_options junk :
       {ft_tt_matmul_options{6, 0, 0, 0, 0}, {sizeof(ft_tt_matmul_options), 0, 0, 7, 0}})
    CHECK(ft_tt_plan_matmul(weight.get(), 1, &junk, nullptr, &plan) == FT_TT_EINVAL);
}

TEST_CASE("handles can be closed in any order, with a launch in flight") {
  std::array<int, 3> order = {0, 1, 2};
  do {
    auto device = std::make_unique<ft_tt::Device>(ft_tt::Device::open("fake").value());
    auto weight = std::make_unique<ft_tt::Tensor>(small_weight(*device));
    auto plan = std::make_unique<ft_tt::Plan>(ft_tt::Plan::matmul(*weight, 1).value());
    std::array<float, 3> y{};
    const ft_tt::Ticket ticket =
        plan->launch({ft_tt::in(small_x), ft_tt::on_card(*weight), ft_tt::out(y)}).value();
    for (const int which : order) {
      if (which == 0) weight.reset();
      if (which == 1) plan.reset();
      if (which == 2) device.reset();
      if (device && !plan && !weight) {
        CHECK(device->wait(ticket));
        CHECK(y == std::array<float, 3>{10, 20, 30});
      }
      if (!device && plan && weight)
        CHECK(plan->launch({ft_tt::in(small_x), ft_tt::on_card(*weight), ft_tt::out(y)}));
    }
  } while (std::ranges::next_permutation(order).found);
}

TEST_CASE("a tensor keeps what was written, rounded to its format") {
  const ft_tt::Device device = ft_tt::Device::open("fake").value();
  for (const uint32_t rows : {1, 16, 17, 300}) {
    std::vector<float> values(rows * 333);
    std::vector<float> back(values.size(), 1);
    const ft_tt::Tensor tensor = device.tensor(rows, 333, FT_TT_FORMAT_FP32).value();
    REQUIRE(tensor.read(back));
    CHECK(back == values);
    for (size_t i = 0; i < values.size(); i++) values[i] = 0.1F * static_cast<float>(i);
    REQUIRE(tensor.write(values));
    REQUIRE(tensor.read(back));
    CHECK(back == values);
  }
  const ft_tt::Tensor narrow = device.tensor(1, 2, FT_TT_FORMAT_BF16).value();
  std::array<float, 2> ties = {257, 259};
  REQUIRE(narrow.write(ties));
  REQUIRE(narrow.read(ties));
  CHECK(ties == std::array<float, 2>{256, 260});
}

}  // namespace fttt::test
