// A grid gives the bits of the flow that takes 32 rows at a time.
#include "tests/device/grid/trial.hpp"

namespace fttt::test {
namespace {

using library::GridRequest;

std::vector<std::shared_ptr<Device>> grid_devices() {
  std::vector devices{open_device()};
  if (device_spec() != "fake") return devices;
  for (const char* spec : {"fake:seed=1", "fake:seed=2,board=p100a", "fake:seed=3,host-memory=off"})
    devices.push_back(open_device(spec));
  return devices;
}

void check_bits(const std::shared_ptr<Device>& device, const graph::Graph& graph,
                const std::optional<GridRequest>& grid, uint32_t seed) {
  Trial trial{device, graph, {.grid = grid}, seed, seed * 0x9E37'79B9ULL >> 8};
  REQUIRE(trial.plan().executable().placement().grid);
  CHECK(!trial.plan().executable().multicasts());
  CHECK(same_bits(trial.run(), bits_without_grid(graph, seed)));
  CHECK(first_hazard(*device) == "");
}

size_t calls_in(const graph::Graph& graph) {
  return must(exec::Plan::of(must(Device::open("fake")), graph))->executable().schedule.node_of_call.size();
}

}  // namespace

TEST_CASE("random matmuls keep their bits on any grid") {
  const auto devices = grid_devices();
  std::mt19937 random{16};
  const auto up_to = [&](uint32_t most) -> uint32_t { return 1 + random() % most; };
  for (uint32_t seed = 0; seed < repeats(24, 400); seed++) {
    const graph::Matmul matmul{
        .m = 32 + up_to(230),
        .weight = weight_matrix(up_to(600), up_to(420), static_cast<tile::Format>(up_to(3))),
        .addend = static_cast<graph::Addend>(random() % 3),
        .relu = random() % 4 == 0,
        .bf16_output = random() % 2 == 0};
    std::optional<GridRequest> grid;
    if (seed % 3 != 0) grid = {up_to(4), up_to(4)};
    CAPTURE(seed);
    check_bits(devices[seed % devices.size()],
               graph::graph_of(matmul, static_cast<graph::Fidelity>(random() % 5)), grid, seed);
  }
}

TEST_CASE("sums that wait in L1 between parts of a long K keep their bits") {
  const auto devices = grid_devices();
  uint32_t seed = 0;
  const auto check = [&](uint32_t m, uint32_t k, uint32_t n, graph::Addend addend, const GridRequest& grid) {
    CAPTURE(++seed);
    const graph::Matmul matmul{m, weight_matrix(k, n, tile::Format::bfp4), addend, seed % 2 == 0};
    check_bits(devices[seed % devices.size()], graph::graph_of(matmul, graph::Fidelity::lofi), grid, seed);
  };
  check(90, 2100, 33 * 32, graph::Addend::matrix, {1, 2, true});  // Rounds, and a last pass of one row.
  check(40, 4200, 20, graph::Addend::none, {2, 2, true});         // One sum, and a column with nothing to do.
  check(150, 4000, 170, graph::Addend::bias, {2, 1, true});       // Three parts, and a pass with no rows.
}

TEST_CASE("a long matmul takes a grid for one ragged tile row too") {
  check_bits(open_device(),
             graph::graph_of({19, weight_matrix(1024, 2048, tile::Format::bf16), graph::Addend::bias}), {},
             1);
}

TEST_CASE("a row of many members has several heads") {
  check_bits(open_device(), graph::graph_of({70, weight_matrix(300, 37 * 32)}), GridRequest{2, 35}, 1);
}

TEST_CASE("matmuls on one x, and SwiGLU in Dst, keep their bits") {
  const auto devices = grid_devices();
  check_bits(devices[0], layer_graph(130, 200, 330, tile::Format::bfp8), {}, 1);
  check_bits(devices[1 % devices.size()], layer_graph(161, 96, 2200, tile::Format::bfp4),
             GridRequest{2, 3, true}, 2);
  check_bits(devices[2 % devices.size()], layer_graph(33, 64, 96, tile::Format::bf16), GridRequest{3, 5}, 3);
  // Two norms, the three projections, the gate with up and SwiGLU, and the last matmul.
  CHECK(calls_in(layer_graph(64, 64, 64, tile::Format::bfp8)) == 5);
}

TEST_CASE("SwiGLU follows the last part of a long K, whichever matmul comes first") {
  graph::Graph graph;
  const graph::View x = graph.operand(bf16_matrix(64, 2100)), y = graph.operand(fp32_matrix(64, 90));
  const graph::View up = graph.result(fp32_matrix(64, 90), graph::Travel::in_l1);
  const graph::View gate = graph.result(fp32_matrix(64, 90), graph::Travel::in_l1);
  graph.add({.x = x, .weight = graph.operand(weight_matrix(2100, 90)), .y = up});
  graph.add({.x = x, .weight = graph.operand(weight_matrix(2100, 90)), .y = gate});
  graph.add(graph::ElementwiseNode{graph::Combine::swiglu, gate, up, y});
  check_bits(open_device(), graph, GridRequest{1, 1, true}, 4);
  CHECK(calls_in(graph) == 1);

  // Now the gate's own values are wanted too, so they must leave Dst.
  graph.add(graph::ElementwiseNode{.a = gate, .y = graph.operand(fp32_matrix(64, 90))});
  check_bits(open_device(), graph, GridRequest{2, 2}, 5);
  CHECK(calls_in(graph) == 3);
}

TEST_CASE("a matmul that adds to the result of the one before waits for it") {
  graph::Graph graph;
  const graph::View x = graph.operand(bf16_matrix(100, 64)), y = graph.operand(fp32_matrix(100, 170));
  graph.add({.x = x, .weight = graph.operand(weight_matrix(64, 170)), .y = y});
  graph.add({x, graph.operand(weight_matrix(64, 170)), y, graph::Addend::matrix, y});
  CHECK(calls_in(graph) == 2);
  for (const auto& device : grid_devices())
    must(must(GraphJob::prepare(device, graph, {.grid = GridRequest{2, 4}}, 6, 0b11))->run());
}

TEST_CASE("queued launches on grids of different shapes do not mix their chains") {
  for (const auto& device : grid_devices()) {
    const graph::Graph graph = graph::graph_of({128, weight_matrix(300, 200)});
    std::vector<std::unique_ptr<GraphJob>> jobs;
    for (const GridRequest grid : {GridRequest{4, 3}, {2, 6}, {3, 4}})
      jobs.push_back(must(GraphJob::prepare(device, graph, {.grid = grid}, grid.rows)));
    for (uint32_t round = 0; round < 3; round++) {
      for (const auto& job : jobs) must(job->launch());
      for (const auto& job : jobs) must(job->finish());
    }
    CHECK(first_hazard(*device) == "");
  }
}

}  // namespace fttt::test
