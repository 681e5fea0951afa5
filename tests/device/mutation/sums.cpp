#include "tests/device/mutation/sums.hpp"

#include <algorithm>
#include <bit>

#include "loader/stage/weight.hpp"
#include "runtime/exec/tensors.hpp"
#include "tests/support/support.hpp"

namespace fttt::test {

Values small_numbers(std::mt19937& random, size_t count) {
  Values values(count);
  for (float& value : values) value = static_cast<float>(random() % 15) - 7;
  return values;
}

Weight::Weight(Device& device, std::mt19937& random, tile::Format format, uint32_t k, uint32_t n)
    : values{small_numbers(random, size_t{k} * n)},
      tensor{
          must(stage::make_weight(device.store(), {.format = format, .inputs = k, .outputs = n}, values))} {}

Values Weight::times(const Values& x) const {
  const size_t k = tensor.shape.rows, n = tensor.shape.columns;
  Values y(x.size() / k * n);
  for (size_t i = 0; i < y.size(); ++i) {
    const float *row = &x[i / n * k], *column = &values[i % n * k];
    float sum = 0;
    for (size_t j = 0; j < k; ++j) sum += row[j] * column[j];
    y[i] = sum;
  }
  return y;
}

CheckedMatmul::CheckedMatmul(const std::shared_ptr<Device>& device, std::mt19937& random,
                             const MatmulCase& shape, std::optional<library::GridRequest> grid)
    : random_{random}, shape_{shape}, weight_{*device, random, shape.format, shape.k, shape.n} {
  const graph::Matmul matmul{shape.m, weight_.tensor.shape, shape.addend, shape.relu_to_bf16,
                             shape.relu_to_bf16};
  plan_ = must(grid ? exec::Plan::of(device, graph::graph_of(matmul), {.grid = grid})
                    : exec::Plan::matmul(device, matmul, shape.options));
}

void CheckedMatmul::launch() {
  using exec::Operand;
  Launch& launch = launches_.emplace_back();
  const Values x = small_numbers(random_, size_t{shape_.m} * shape_.k);
  launch.expected = weight_.times(x);
  launch.result.resize(launch.expected.size());
  std::vector<Operand> operands{Operand::in(x), Operand::on_card(weight_.tensor),
                                Operand::out(launch.result)};

  Values addend;
  if (shape_.addend != graph::Addend::none) {
    addend = small_numbers(random_, shape_.addend == graph::Addend::bias ? shape_.n : launch.result.size());
    for (size_t i = 0; i < launch.expected.size(); ++i) launch.expected[i] += addend[i % addend.size()];
    operands.push_back(Operand::in(addend));
  }
  if (shape_.relu_to_bf16) {
    for (float& value : launch.expected) {
      value = tile::from_bf16((std::bit_cast<uint32_t>(std::max(0.0F, value)) + 0x8000) >> 16);
    }
  }

  Tensor x_in_dram;
  if (shape_.in_dram) {
    Device& device = plan_->device();
    const tile::Format y_format = shape_.relu_to_bf16 ? tile::Format::bf16 : tile::Format::fp32;
    x_in_dram = must(exec::create_tensor(device, shape_.m, shape_.k, tile::Format::bf16));
    launch.in_dram = must(exec::create_tensor(device, shape_.m, shape_.n, y_format));
    // Only queued, so that the launch follows it as closely as the gateway allows.
    must(Device::Session{device}.write_dense(x_in_dram, x.data(), tile::Format::fp32));
    operands[0] = Operand::on_card(x_in_dram);
    operands[2] = Operand::on_card(*launch.in_dram);
  }
  launch.ticket = must(plan_->launch(operands));
}

void CheckedMatmul::check() {
  for (Launch& launch : launches_) {
    must(plan_->device().wait(launch.ticket));
    if (launch.in_dram) must(exec::read_tensor(plan_->device(), *launch.in_dram, launch.result));
    if (launch.result != launch.expected) FAIL("wrong bits in ", shape_.m, " x ", shape_.k, " x ", shape_.n);
  }
  forget();
}

void CheckedMatmul::forget() { launches_.clear(); }

}  // namespace fttt::test
