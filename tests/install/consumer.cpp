// A C++20 user of the installed library: multiplies by a constant matrix on a group of cores.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <fttt/fttt.hpp>
#include <vector>

namespace {

template <class T>
T checked(ft_tt::Result<T> result) {
  if (!result) {
    std::fprintf(stderr, "%s\n", result.error().message.c_str());
    std::exit(EXIT_FAILURE);
  }
  if constexpr (!std::is_void_v<T>) return std::move(*result);
}

}  // namespace

int main() {
  constexpr uint32_t side = 64;
  const std::vector<float> w(side * side, 0.5F);
  const std::vector<float> x(side, 3);
  std::vector<float> y(side);

  const ft_tt::Device device = checked(ft_tt::Device::open("fake"));
  const ft_tt_weight_options options{sizeof options, FT_TT_FORMAT_BF16, side, side, 1, 0, nullptr};
  ft_tt_tensor* made = nullptr;
  if (ft_tt_weight_create(device.get(), &options, w.data(), w.size(), &made) != FT_TT_OK) return EXIT_FAILURE;
  const ft_tt::Tensor weight{made};
  const ft_tt::Plan plan = checked(ft_tt::Plan::matmul(weight, 1, {}, {.group_rows = 1, .group_columns = 2}));
  checked(device.wait(checked(plan.launch({ft_tt::in(x), ft_tt::on_card(weight), ft_tt::out(y)}))));

  const bool errors_arrive = !ft_tt::Device::open("no such device");
  return errors_arrive && std::count(y.begin(), y.end(), side * 1.5F) == side ? EXIT_SUCCESS : EXIT_FAILURE;
}
