#include <fttt/model.h>

#include <fttt/trace.hpp>
#include <set>

#include "tests/host/trace/recordings.hpp"
#include "tests/support/card.hpp"

namespace fttt::test {
namespace {

TEST_CASE("a traced launch gives the same result, and every hart's ranges with flows that run forwards") {
  constexpr uint32_t side = 256;
  std::vector<float> w(side * side);
  for (size_t i = 0; i < w.size(); ++i) w[i] = static_cast<float>(i % 13);
  const std::vector<float> x(side, 2);
  std::vector<float> plain(side);
  std::vector<float> traced(side);

  const ft_tt::Device device{open_handle()};
  const ft_tt_weight_options options{sizeof options, FT_TT_FORMAT_BFP8_B, side, side, 1, 0, nullptr};
  ft_tt_tensor* made = nullptr;
  REQUIRE(ft_tt_weight_create(device.get(), &options, w.data(), w.size(), &made) == FT_TT_OK);
  const ft_tt::Tensor weight{made};
  const auto plan = ft_tt::Plan::matmul(weight, 1, {}, {.group_rows = 2, .group_columns = 2}).value();
  const auto run_traced = [&] {
    return ft_tt::Trace::of_launch(plan, {ft_tt::in(x), ft_tt::on_card(weight), ft_tt::out(traced)}).value();
  };
  const ft_tt::Trace trace = run_traced();
  REQUIRE(device.wait(plan.launch({ft_tt::in(x), ft_tt::on_card(weight), ft_tt::out(plain)}).value()));
  CHECK(traced == plain);
  CHECK(traced[0] > 0);

  const ft_tt_trace_info info = trace.info().value();
  std::set<std::pair<uint32_t, uint32_t>> harts_with_ranges;
  std::set<std::string> names;
  for (uint64_t i = 0; i < info.events; ++i) {
    const ft_tt_trace_event event = trace.event(i).value();
    if (event.duration_cycles > 0) harts_with_ranges.emplace(event.core, event.hart);
    names.insert(event.name);
  }
  CHECK(harts_with_ranges.size() == 4 * 5);
  for (const char* name : {"read weights", "multicast", "multiply", "write result"})
    CHECK(names.contains(name));
  CHECK(info.dropped_records == 0);
  CHECK(info.flows >= 4);
  for (uint64_t i = 0; i < info.flows; ++i) {
    const auto [from, to] = trace.flow(i).value();
    CHECK(trace.event(from)->start_cycles < trace.event(to)->start_cycles);
  }

  // A second trace holds nothing of the first.
  CHECK(occurrences(run_traced().text(FT_TT_TRACE_EVENTS_CSV).value(), ",multiply,") ==
        occurrences(trace.text(FT_TT_TRACE_EVENTS_CSV).value(), ",multiply,"));
}

}  // namespace
}  // namespace fttt::test
