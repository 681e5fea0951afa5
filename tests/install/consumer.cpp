// A C++20 user of the installed library: multiplies by a constant matrix on a group of cores.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fttt/fttt.hpp>
#include <vector>

namespace {

using ft_tt::or_throw;

bool errors_arrive(const ft_tt::Device& device) try {
  or_throw(device.wait(1000));
  return false;
} catch (const tl::bad_expected_access<ft_tt::Error>& failure) {
  return failure.error().code == FT_TT_EINVAL && std::strstr(failure.what(), "ticket 1000") != nullptr;
}

}  // namespace

int main() try {
  constexpr uint32_t side = 64;
  const std::vector<float> w(side * side, 0.5F);
  const std::vector<float> x(side, 3);
  std::vector<float> y(side);

  const ft_tt::Device device = or_throw(ft_tt::Device::open("fake"));
  const ft_tt_weight_options options{sizeof options, FT_TT_FORMAT_BF16, side, side, 1, 0, nullptr};
  ft_tt_tensor* made = nullptr;
  if (ft_tt_weight_create(device.get(), &options, w.data(), w.size(), &made) != FT_TT_OK) return EXIT_FAILURE;
  const ft_tt::Tensor weight{made};
  const ft_tt::Plan plan =
      or_throw(ft_tt::Plan::matmul(weight, 1, {}, {.group_rows = 1, .group_columns = 2}));
  or_throw(device.wait(or_throw(plan.launch({ft_tt::in(x), ft_tt::on_card(weight), ft_tt::out(y)}))));

  return errors_arrive(device) && std::count(y.begin(), y.end(), side * 1.5F) == side ? EXIT_SUCCESS
                                                                                      : EXIT_FAILURE;
} catch (const std::exception& failure) {
  std::fprintf(stderr, "%s\n", failure.what());
  return EXIT_FAILURE;
}
