// y = relu(x W1 + b1) W2 + b2 as two tile programs, each one launch on four cores. The hidden layer is a BF16
// tensor in the card's DRAM, which the first launch writes and the second reads.
//
//     g++ -std=c++20 perceptron.cpp $(pkg-config --cflags --libs fttt)
#include <cmath>
#include <cstdio>
#include <fttt/fttt.hpp>
#include <random>
#include <vector>

using namespace ft_tt;
constexpr uint32_t batch = 8, inputs = 1024, hidden = 512, outputs = 128, cores = 4;

// Its operands are x, W, the bias and y. K is a multiple of 128, from 256 to 1024.
pto::Program layer(uint32_t k, uint32_t n, bool is_hidden) {
  pto::Program p;
  const auto x = p.tensor(batch, k, FT_TT_FORMAT_BF16);
  const auto w = p.weight(k, n, FT_TT_FORMAT_BFP8_B);
  const auto bias = p.tensor(1, n, FT_TT_FORMAT_FP32);
  const auto y = p.tensor(batch, n, is_hidden ? FT_TT_FORMAT_BF16 : FT_TT_FORMAT_FP32);

  const uint32_t width = n / cores, steps = k / 128;
  const auto column = pto::member * width;                        // Each core has its own columns of W and y,
  const auto panel = p.tload(x.block(0, 0, batch, k), pto::m32);  // and the same x, which is multicast.
  // 128 columns of the panel are 64 cells, or 8 KiB, which is size code 7.
  const auto a = [&](pto::Offset step) { return panel.subview(step * 64, pto::SizeCode{7}); };
  const auto b = [&](pto::Offset step) { return p.tload(w.block(step * 128, column, 128, width), pto::n8); };

  const auto start = p.tload(bias.block(0, column, 1, width), pto::row_major);
  const auto sum = p.tmatmul_bias(a(0), b(0), start);
  p.repeat(steps - 2, [&](pto::Offset i) { p.tmatmul_acc(sum, a(i + 1), b(i + 1), {.into = sum}); });
  const auto last = p.tmatmul_acc(sum, a(steps - 1), b(steps - 1), {.relu = is_hidden, .to_bf16 = is_hidden});
  p.tstore(y.block(0, column, batch, width), last);
  return p;
}

std::vector<float> random_values(size_t count) {
  static std::mt19937 random;
  std::vector<float> values(count);
  for (float& value : values) value = std::normal_distribution<float>{0, 0.1F}(random);
  return values;
}

Tensor random_weight(const Device& device, uint32_t k, uint32_t n) {
  ft_tt_weight_options options{};
  options.format = FT_TT_FORMAT_BFP8_B;
  options.inputs = k;
  options.outputs = n;
  return or_throw(make_weight(device, options, random_values(n * k)));
}

int main() {
  const auto x = random_values(batch * inputs), b1 = random_values(hidden), b2 = random_values(outputs);
  const pto::Program first = layer(inputs, hidden, true), second = layer(hidden, outputs, false);

  const Device device = or_throw(Device::open());
  const Tensor w1 = random_weight(device, inputs, hidden), w2 = random_weight(device, hidden, outputs);
  const Tensor card_h = or_throw(device.tensor(batch, hidden, FT_TT_FORMAT_BF16));
  const PlanOptions group{.group_rows = 2, .group_columns = 2};
  const Plan plan1 = or_throw(Plan::program(device, first, group));
  const Plan plan2 = or_throw(Plan::program(device, second, group));

  std::vector<float> y(batch * outputs);
  or_throw(plan1.launch({in(x), on_card(w1), in(b1), on_card(card_h)}));
  or_throw(device.wait(or_throw(plan2.launch({on_card(card_h), on_card(w2), in(b2), out(y)}))));

  std::vector<float> h(batch * hidden), expected(y.size());
  or_throw(first.interpret(cores, {in(x), on_card(w1), in(b1), out(h)}));
  or_throw(second.interpret(cores, {in(h), on_card(w2), in(b2), out(expected)}));
  double error = 0, signal = 0;
  for (size_t i = 0; i < y.size(); i++) {
    error += std::pow(y[i] - expected[i], 2);
    signal += std::pow(expected[i], 2);
  }
  std::printf("relative RMS difference from the interpreter: %.1e\n", std::sqrt(error / signal));
}
