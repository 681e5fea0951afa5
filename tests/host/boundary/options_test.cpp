#include <fttt/fttt.h>

#include "tests/support/support.hpp"

namespace fttt::test {
namespace {

// `call` takes the options, which are sound, and gives a status.
template <class Options, class Call>
void check_every_smaller_size(Options options, uint32_t released_size, Call call) {
  for (options.size = 0; options.size < released_size; ++options.size) {
    CAPTURE(options.size);
    CHECK(call(&options) == FT_TT_EINVAL);
    CHECK(contains(ft_tt_last_error(), "sizeof"));
  }
  CHECK_MESSAGE(call(&options) == FT_TT_OK, std::string{ft_tt_last_error()});
}

}  // namespace

TEST_CASE("options that are smaller than in the first release are refused, whichever struct they are") {
  ft_tt_device* device = nullptr;
  REQUIRE(ft_tt_device_open("fake", &device) == FT_TT_OK);
  const std::string path = data_path("fttw/valid/v2-small.fttw");
  check_every_smaller_size(ft_tt_load_options{}, 40, [&](const auto* options) {
    return ft_tt_model_load(device, path.c_str(), options, nullptr);
  });

  ft_tt_tensor* weight = nullptr;
  const float one = 1;
  check_every_smaller_size(
      ft_tt_weight_options{0, FT_TT_FORMAT_BF16, 1, 1, 0, 0, nullptr}, 32,
      [&](const auto* options) { return ft_tt_weight_create(device, options, &one, 1, &weight); });

  ft_tt_plan* plan = nullptr;
  check_every_smaller_size(ft_tt_matmul_options{0, 0, 0, 1, 0}, 20, [&](const auto* options) {
    return ft_tt_plan_matmul(weight, 1, options, nullptr, &plan);
  });
  ft_tt_plan_close(plan);
  check_every_smaller_size(ft_tt_plan_options{}, 32, [&](const auto* options) {
    return ft_tt_plan_matmul(weight, 1, nullptr, options, &plan);
  });
  ft_tt_plan_close(plan);

  // A program remembers its first mistake, so each call gets a new one, which has tiles 1 and 2.
  const auto in_new_program = [](auto add) {
    ft_tt_pto_program* program = nullptr;
    REQUIRE(ft_tt_pto_program_create(0, &program) == FT_TT_OK);
    ft_tt_pto_tile tile = 0;
    while (tile < 2) REQUIRE(ft_tt_pto_new_tile(program, &tile) == FT_TT_OK);
    const int status = add(program);
    ft_tt_pto_program_close(program);
    return status;
  };
  ft_tt_pto_product product{};
  product.a.tile = 1;
  product.b.tile = 2;
  ft_tt_pto_tile result = 0;
  check_every_smaller_size(product, 248, [&](const auto* options) {
    return in_new_program([&](auto* program) { return ft_tt_pto_multiply(program, options, 0, &result); });
  });
  check_every_smaller_size(ft_tt_pto_bundle{}, 200, [&](const auto* options) {
    return in_new_program([&](auto* program) { return ft_tt_pto_add_bundle(program, options); });
  });
  ft_tt_tensor_close(weight);
  ft_tt_device_close(device);
}

}  // namespace fttt::test
