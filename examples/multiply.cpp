// Multiplies a row of ones by a weight of the staged model "model".
//
//     g++ -std=c++20 multiply.cpp $(pkg-config --cflags --libs fttt)
#include <cstdio>
#include <fttt/fttt.hpp>
#include <vector>

int main() try {
  using ft_tt::or_throw;
  auto device = or_throw(ft_tt::Device::open());  // $FTTT_DEVICE, else card:0
  auto model = or_throw(ft_tt::Model::attach(device, "model"));
  auto weight = or_throw(model.tensor("blk.0.ffn_up.weight"));
  auto plan = or_throw(ft_tt::Plan::matmul(weight, /*m=*/1));  // made once, launched many times

  const auto shape = or_throw(weight.info());
  std::vector<float> x(shape.rows, 1.0F), y(shape.columns);
  auto ticket = or_throw(plan.launch({ft_tt::in(x), ft_tt::on_card(weight), ft_tt::out(y)}));
  or_throw(device.wait(ticket));
  std::printf("y[0] = %g\n", y[0]);
} catch (const std::exception& failure) {
  std::fprintf(stderr, "%s\n", failure.what());
  return 1;
}
