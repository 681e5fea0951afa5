// Large matmuls from host memory, which run in slabs of rows.
#include "loader/stage/weight.hpp"
#include "tests/device/grid/trial.hpp"
#include "tests/support/probes.hpp"

namespace fttt::test {
namespace {

using exec::Operand;

// Column j of y is column j % 64 of x, plus the addend.
struct Repeater {
  static constexpr uint32_t k = 64;

  Repeater(const std::shared_ptr<Device>& device, uint32_t rows, uint32_t n, graph::Addend addend)
      : x(size_t{rows} * k), y(size_t{rows} * n) {
    std::vector<float> ones(size_t{n} * k);
    for (size_t column = 0; column < n; column++) ones[column * k + column % k] = 1;
    weight = must(stage::make_weight(device->store(), {tile::Format::bfp8, k, n}, ones));
    plan = must(exec::Plan::matmul(device, {rows, weight.shape, addend}));
    for (size_t index = 0; index < x.size(); index++) x[index] = static_cast<float>(index % 251);
  }

  // The fake's cycles, or zero on any other device.
  uint64_t run(std::span<const Operand> operands, bool in_one_piece = false) const {
    Device& device = plan->device();
    const fake::Chip* chip = fake_behind(device.card().slot());
    const uint64_t launches = device.launches(), start = chip != nullptr ? chip->cycle() : 0;
    must(device.wait(must(in_one_piece ? plan->launch_with({operands}) : plan->launch(operands))));
    CHECK(device.launches() == launches + 1);
    return chip != nullptr ? chip->cycle() - start : 0;
  }

  std::vector<float> x, y;
  Tensor weight;
  std::unique_ptr<exec::Plan> plan;
};

}  // namespace

TEST_CASE(
    "slabs cross PCIe in both directions at once, and accumulate in place where the last repeats rows") {
  const auto device = open_device();
  constexpr uint32_t rows = 4 * 160 + 1, n = 2048;
  Repeater sum{device, rows, n, graph::Addend::matrix};
  std::vector<float> wanted(sum.y.size());
  for (size_t index = 0; index < wanted.size(); index++) {
    sum.y[index] = static_cast<float>(index % 100'003);
    wanted[index] = sum.y[index] + sum.x[index / n * Repeater::k + index % Repeater::k];
  }
  const std::array operands{Operand::in(sum.x), Operand::on_card(sum.weight), Operand::out(sum.y),
                            Operand::in(sum.y)};
  const uint64_t cycles = sum.run(operands);
  CHECK(same_bits(sum.y, wanted));
  if (device_spec() == "fake") {
    CHECK(cycles < sum.run(operands, true) * 19 / 20);
  } else {
    skip_check("only the fake's first seed models time");
  }
  CHECK(first_hazard(*device) == "");
}

TEST_CASE("a large result may overwrite x, and x may hold a NaN") {
  const auto device = open_device();
  const CaughtWarnings warnings;
  Repeater copy{device, 17'000, Repeater::k, graph::Addend::none};
  const std::array operands{Operand::in(copy.x), Operand::on_card(copy.weight), Operand::out(copy.y)};
  copy.run(operands);
  CHECK(same_bits(copy.y, copy.x));

  // The first slab's result would land on the x of the last.
  std::vector<float> both = copy.x;
  both.resize(copy.x.size() * 7 / 4);
  const std::span<float> moved = std::span{both}.last(copy.x.size());
  copy.run(std::array{Operand::in(std::span{both}.first(moved.size())), operands[1], Operand::out(moved)});
  CHECK(same_bits(moved, copy.x));

  copy.x[size_t{9000} * Repeater::k] = NAN;
  copy.run(operands);
  CHECK(std::ranges::count_if(copy.y, [](float value) { return std::isnan(value); }) == Repeater::k);
  CHECK(warnings.lines.size() == 1);
}

}  // namespace fttt::test
