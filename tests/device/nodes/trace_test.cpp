// The trace of a graph of several nodes.
#include "loader/stage/weight.hpp"
#include "runtime/trace/export.hpp"
#include "tests/device/nodes/rig.hpp"

namespace fttt::test {
namespace {

TEST_CASE(
    "a graph's trace has each node on each member, between the gateway's events, and says when DRAM was "
    "idle") {
  constexpr uint32_t side = 512, rounds = 3;
  const auto device = open_device();
  const Tensor weight = must(stage::make_weight(device->store(), {tile::Format::bf16, side, side},
                                                std::vector<float>(side * side, 1)));
  graph::Graph graph;
  const graph::View x = graph.operand(fp32_matrix(1, side)),
                    normed = graph.result(bf16_matrix(1, side), graph::Travel::in_l1);
  graph.add(graph::NormNode{.x = x, .y = normed, .width = side, .count = side});
  const graph::View w = graph.operand(weight.shape), y = graph.operand(fp32_matrix(1, side));
  graph.repeat(rounds, [&](const Index&) { graph.add({.x = normed, .weight = w, .y = y}); });
  const auto plan = must(exec::Plan::of(device, graph));
  std::vector<float> xs(side, 2), ys(side);
  trace::Recording recording = must(plan->run_traced(
      std::array{exec::Operand::in(xs), exec::Operand::on_card(weight), exec::Operand::out(ys)}));
  CHECK(ys == std::vector<float>(side, side));

  recording.names = must(trace::parse_names(trace::names_to_json(recording.names)));
  const trace::Timeline timeline = must(trace::decode(recording));
  CHECK(timeline.dropped_records == 0);
  std::map<std::string, std::vector<trace::Event>> named;
  for (const trace::Event& event : timeline.events) named[timeline.name_of(event)].push_back(event);
  const size_t members = plan->executable().cores.size();
  REQUIRE(named["norm 512"].size() == members);
  REQUIRE(named["matmul 512 x 512"].size() == members * rounds);
  CHECK(contains(trace::to_summary(timeline), "DRAM idle"));
  if (fake_behind(device->card().slot()) == nullptr) return skip_check("only the fake keeps time");

  const int64_t begin = named["read inputs"].at(0).end_cycles(),
                end = named["write results"].at(0).start_cycles;
  for (const trace::Event& event : named["norm 512"]) CHECK(event.start_cycles > begin);
  for (const trace::Event& event : named["matmul 512 x 512"]) {
    CHECK(event.payload == 1);
    CHECK(event.end_cycles() < end);
  }
  // A bank cannot have been idle while it delivered its share of the weights, at 47.4 bytes a cycle.
  double idle_cycles = 0;
  for (const trace::Event& event : named["DRAM idle: wait for a reader"])
    idle_cycles += static_cast<double>(event.duration_cycles);
  const double busy_cycles =
      static_cast<double>(named["DRAM busy"].size() * timeline.longest_span_cycles()) - idle_cycles;
  const double least_cycles = static_cast<double>(rounds * weight.shape.bytes()) / 47.4;
  CHECK(busy_cycles > least_cycles);
  CHECK(busy_cycles < 1.5 * least_cycles);
}

}  // namespace
}  // namespace fttt::test
