#include "tests/device/mutation/exchanges.hpp"

#include <fttt/fttt.hpp>

#include "runtime/capi/handles.hpp"
#include "runtime/cards/device.hpp"
#include "tests/device/mutation/sums.hpp"
#include "tests/support/device.hpp"
#include "tests/support/public.hpp"

namespace fttt::test {
namespace {

// Output j is input j modulo the inputs.
ft_tt::Tensor repeating_weight(const ft_tt::Device& device, uint32_t inputs, uint32_t outputs) {
  Values values(size_t{inputs} * outputs);
  for (uint32_t output = 0; output < outputs; output++) values[size_t{output} * inputs + output % inputs] = 1;
  return ok(ft_tt::make_weight(device, {0, FT_TT_FORMAT_BFP8_B, inputs, outputs, 0, 0, nullptr}, values));
}

}  // namespace

// Each card makes half of every product's columns, and needs all of them for the next.
void exchange_between_cards(uint32_t seed, std::span<const std::byte> image) {
  constexpr uint32_t width = 64;
  const std::string spec = fmt::format("fake:seed={};fake:seed={}", seed, seed + 100);
  INFO(spec);
  const ft_tt::Device device{new ft_tt_device{must(cards::List::open(must(find_slots(spec)), image))}};
  std::mt19937 random{seed};
  for (const auto& [rows, inner] : {std::pair{1U, 128U}, {32U, 2048U}}) {
    ft_tt::Graph graph{device};
    const ft_tt::Value wide =
        graph.matmul(graph.input(rows, width), graph.bind(repeating_weight(device, width, inner)));
    const ft_tt::Value last = graph.view(wide, 0, inner - width, rows, width);
    graph.output(graph.matmul(graph.add(last, graph.view(wide, 0, 0, rows, width)),
                              graph.bind(repeating_weight(device, width, width))));
    const ft_tt::Plan plan = ok(graph.plan({.group_rows = 1, .group_columns = 4}));
    for (int round = 0; round < (rows == 1 ? 8 : 2); round++) {
      const Values x = small_numbers(random, size_t{rows} * width);
      Values y(x.size());
      ok(device.wait(ok(plan.launch({ft_tt::in(x), ft_tt::out(y)}))));
      for (size_t at = 0; at < y.size(); at++) {
        if (y[at] != 2 * x[at]) FAIL("wrong bits from an exchange");
      }
    }
  }
  for (Device* card : cards::cards_of(*device.get()->device)) {
    if (const std::string hazard = first_hazard(*card); !hazard.empty()) FAIL(hazard);
  }
}

}  // namespace fttt::test
