// Testing a program's error handling without a card, by injecting faults into the fake chip.
//
//     g++ -std=c++20 -DDOCTEST_CONFIG_IMPLEMENT_WITH_MAIN test_faults.cpp $(pkg-config --cflags --libs fttt)
#include <doctest/doctest.h>

#include <fttt/fttt.hpp>
#include <vector>

TEST_CASE("a staged weight survives a stalled core and a killed owner") {
  using namespace std::chrono_literals;
  using ft_tt::or_throw;
  const std::vector<float> w(64 * 64, 0.5F), x(64, 1.0F), expected(64, 32.0F);
  std::vector<float> y(64);
  const ft_tt::PlanOptions on_one_core{.group_rows = 1, .group_columns = 1, .origin = {2, 3}};

  const auto device = or_throw(ft_tt::Device::open("fake:seed=7"));
  const auto fake = or_throw(ft_tt::Fake::from(device));
  ft_tt_weight_options shape{};
  shape.format = FT_TT_FORMAT_BFP8_B;
  shape.inputs = shape.outputs = 64;
  shape.name = "layer";
  const auto weight = or_throw(ft_tt::make_weight(device, shape, w));
  const auto plan = or_throw(ft_tt::Plan::matmul(weight, 1, {}, on_one_core));
  const auto operands = {ft_tt::in(x), ft_tt::on_card(weight), ft_tt::out(y)};
  REQUIRE(device.wait(or_throw(plan.launch(operands))));

  // A stalled core is a timeout, and the launch finishes once the core goes on.
  REQUIRE(fake.stall_core({2, 3}));
  const ft_tt::Ticket ticket = or_throw(plan.launch(operands));
  CHECK(device.wait(ticket, 100ms).error().code == FT_TT_ETIMEDOUT);
  CHECK(or_throw(fake.hazards()).at(0).name == doctest::String{"deadlock"});
  REQUIRE(fake.stall_core({2, 3}, false));
  CHECK(device.wait(ticket));

  // The owner dies in mid-launch. The next one finds the weight, and uploads nothing.
  REQUIRE(plan.launch(operands));
  REQUIRE(fake.run(1500));
  REQUIRE(ft_tt::Fake::abandon(device));
  const auto next = or_throw(fake.open_device());
  const auto model = or_throw(ft_tt::Model::attach(next, "layer"));
  const auto staged = or_throw(model.tensor(or_throw(model.tensor_name(0))));
  const auto next_plan = or_throw(ft_tt::Plan::matmul(staged, 1, {}, on_one_core));
  std::vector<float> next_y(64);
  CHECK(next.wait(or_throw(next_plan.launch({ft_tt::in(x), ft_tt::on_card(staged), ft_tt::out(next_y)}))));
  CHECK(next_y == expected);
  CHECK(or_throw(next.counters()).uploaded_bytes == 0);
}
