// Graphs of several nodes, each in one launch.
#include "runtime/backend/fake.hpp"
#include "tests/support/device.hpp"
#include "tests/support/graphs.hpp"
#include "tests/support/property.hpp"

namespace fttt::test {
namespace {

using graph::Travel;
using graph::View;
using library::Sharing;

library::PlacementRequest groups_of(uint32_t rows, uint32_t columns, std::optional<Sharing> sharing = {},
                                    uint32_t count = 1) {
  return {sharing, library::GroupRequest{rows, columns}, count};
}

// On the fake, also seeds that change its timing, and a host whose memory the card cannot reach.
std::vector<std::string> graph_devices() {
  if (device_spec() != "fake") return {device_spec()};
  return {"fake", "fake:seed=1", "fake:seed=2,board=p100a", "fake:seed=3,host-memory=off"};
}

uint64_t dram_used_by(Device& device, const std::function<void()>& action) {
  const uint64_t before = device.store().free_bytes();
  action();
  return before - device.store().free_bytes();
}

TEST_CASE("a result passes from core to core, in a loop whose count each launch gives") {
  for (const std::string& spec : graph_devices()) {
    CAPTURE(spec);
    const auto device = open_device(spec);
    const auto job = must(GraphJob::prepare(device, perceptron_graph(5, 70, 200, 150, Travel::in_l1), {}, 1));
    CHECK(job->plan().executable().schedule.scratch_bytes == 0);  // The result never goes to DRAM.
    CHECK(job->plan().executable().computing_cores == 7);
    for (const uint32_t blocks : {3, 0, 5, 1}) {
      const uint64_t launches = device->launches();
      must(job->run({blocks}));
      CHECK(device->launches() == launches + 1);
    }
    CHECK(first_hazard(*device) == "");
  }
}

TEST_CASE("a graph can be aborted at any point, and then run again") {
  for (const Travel travel : {Travel::in_l1, Travel::through_dram}) {
    const auto device = open_device(device_spec() == "fake" ? "fake:seed=5" : device_spec());
    const Sharing sharing = travel == Travel::in_l1 ? Sharing::multicast : Sharing::chain;
    const auto job = must(
        GraphJob::prepare(device, perceptron_graph(4, 32, 128, 96, travel), groups_of(2, 2, sharing), 2));
    fake::Chip* chip = fake_behind(device->card().slot());
    const auto pass_time = [&] {
      must(chip != nullptr ? chip->pass_time(20) : device->card().idle(device->card().now()));
    };
    const auto time_launch = [&] {
      uint32_t steps = 0;
      for (const Ticket ticket = must(job->launch({4})); !device->wait(ticket, {}); steps++) pass_time();
      return steps;
    };
    // The seed's rare long delays can make one launch several times as long as the others.
    const uint32_t duration = std::min({time_launch(), time_launch(), time_launch()});
    // A poll lets time pass too, so the same number of steps is made up of both.
    const uint32_t points = chip != nullptr ? repeats(24, 300) : 8;
    uint32_t canceled = 0;
    for (uint32_t point = 0; point < points; point++) {
      const Ticket ticket = must(job->launch({4}));
      for (uint32_t step = 0; step < duration * point / points && !device->wait(ticket, {}); step++)
        pass_time();
      for (uint32_t step = 0; chip != nullptr && step < point % 16; step++) pass_time();
      must(device->abort());
      canceled += device->wait(ticket) ? 0 : 1;
      must(job->run({1 + point % 2}));
    }
    CHECK(canceled >= points / 2);
    CHECK(device->workers().size() + 1 == device->topology().core_count());
    CHECK(first_hazard(*device) == "");
  }
}

// One to three matmuls in a row. Any may add a bias, or the result of a further matmul that stayed in L1.
graph::Graph any_chain_of_matmuls(uint32_t most_blocks) {
  graph::Graph graph;
  const uint32_t rows = most_blocks > 1 ? 32 : pick<uint32_t>(1, 32);
  const auto any_weight = [&](uint32_t k, uint32_t n) {
    return graph.operand(
        weight_matrix(k, n, *rc::gen::element(tile::Format::bf16, tile::Format::bfp8, tile::Format::bfp4)));
  };
  graph.repeat(graph.scalar(most_blocks > 1 ? 0 : 1, most_blocks), [&](const Index& index) {
    const Index top = most_blocks > 1 ? index * 32 : 0;
    uint32_t k = pick<uint32_t>(1, 150);
    View x = part_of(graph.operand(bf16_matrix(rows * most_blocks, k)), top, 0, rows, k);
    for (uint32_t left = pick<uint32_t>(1, 3); left != 0; left--) {
      const uint32_t n = pick<uint32_t>(1, 220);
      graph::MatmulNode node{.x = x, .weight = any_weight(k, n), .y = {}, .relu = pick(0, 1) == 1};
      node.addend_kind = graph::Addend(pick(0, 2));
      if (node.addend_kind == graph::Addend::bias) node.addend = graph.operand(fp32_matrix(1, n));
      if (node.addend_kind == graph::Addend::matrix) {
        node.addend =
            graph.result(fp32_matrix(rows, n), *rc::gen::element(Travel::in_l1, Travel::through_dram));
        graph.add({.x = x, .weight = any_weight(k, n), .y = *node.addend});
      }
      node.y = left == 1 ? part_of(graph.operand(fp32_matrix(rows * most_blocks, n)), top, 0, rows, n)
                         : graph.result(bf16_matrix(rows, n),
                                        *rc::gen::element(Travel::in_l1, Travel::through_dram));
      graph.add(node);
      x = node.y;
      k = n;
    }
  });
  return graph;
}

TEST_CASE("any chain of matmuls gives what its nodes' programs give, however its values travel") {
  for (const std::string& spec : graph_devices()) {
    const auto device = open_device(spec);
    check_property(repeats(8, 200), [&] {
      const uint32_t most_blocks = pick<uint32_t>(1, 3);
      const graph::Graph graph = any_chain_of_matmuls(most_blocks);
      library::PlacementRequest request{Sharing(pick(0, 2))};
      if (pick(0, 2) != 0) request.group = library::GroupRequest{pick<uint32_t>(1, 2), pick<uint32_t>(1, 4)};
      const auto job = must(GraphJob::prepare(device, graph, request, *any_bits(), *any_bits()));
      for (const uint32_t blocks : {most_blocks, pick<uint32_t>(1, most_blocks)}) {
        const Result<void> ran = job->run({blocks});
        if (!ran) RC_FAIL(ran.error().message + "\n" + job->plan().explain());
      }
    });
    CHECK(first_hazard(*device) == "");
  }
}

TEST_CASE("a result passes on while a long x is still being shared") {
  graph::Graph graph;
  const View x = graph.operand(bf16_matrix(2, 4200));
  const View h = graph.result(bf16_matrix(2, 130), Travel::in_l1);
  graph.add({.x = x, .weight = graph.operand(weight_matrix(4200, 130, tile::Format::bfp4)), .y = h});
  graph.add(
      {.x = h, .weight = graph.operand(weight_matrix(130, 40)), .y = graph.operand(fp32_matrix(2, 40))});
  const auto device = open_device();
  for (const Sharing sharing : {Sharing::multicast, Sharing::chain})
    must(must(GraphJob::prepare(device, graph, groups_of(1, 3, sharing), 3))->run());
}

TEST_CASE("scalars choose the rows and columns of views, and the rest of a result is left alone") {
  graph::Graph graph;
  const View x = graph.operand(bf16_matrix(128, 96));
  const View weight = graph.operand(weight_matrix(96, 256));
  const View y = graph.operand(fp32_matrix(128, 64));
  const Index from = graph.scalar(0, 3) * 32, to = graph.scalar(0, 3) * 32, columns = graph.scalar(0, 3) * 64;
  graph.add({.x = part_of(x, from, 32, 32, 64),
             .weight = part_of(weight, 32, columns, 64, 64),
             .y = part_of(y, to, 0, 32, 64)});
  const auto device = open_device();
  for (const uint64_t on_card : {0b000, 0b101}) {
    const auto job = must(GraphJob::prepare(device, graph, {}, 4, on_card));
    for (const std::vector<uint32_t>& scalars : {std::vector<uint32_t>{0, 3, 1}, {3, 0, 3}, {1, 2, 0}})
      must(job->run(scalars));
    CHECK(contains(error_of(job->launch({0, 4, 0})).message, "scalar 1 is 4"));
    CHECK(contains(error_of(job->launch({0})).message, "3 scalars"));
  }
}

TEST_CASE("a member's two coordinates choose its rows and its columns") {
  graph::Graph graph;
  graph.add({.x = graph.operand(bf16_matrix(192, 64)),
             .weight = graph.operand(weight_matrix(64, 150)),
             .y = graph.operand(fp32_matrix(192, 150)),
             .split = graph::Split::rows_and_columns});
  const auto device = open_device();
  for (const Sharing sharing : {Sharing::read, Sharing::multicast, Sharing::chain}) {
    const auto job = must(GraphJob::prepare(device, graph, groups_of(1, 3, sharing, 3), 5));
    CHECK(job->plan().executable().computing_cores == 9);
    must(job->run());
  }
  CHECK(first_hazard(*device) == "");
}

TEST_CASE("a graph may have hundreds of tensors, and an executable that takes room from the buffers") {
  graph::Graph graph;
  const View x = graph.operand(bf16_matrix(1, 32));
  for (int node = 0; node < 150; node++)
    graph.add(
        {.x = x, .weight = graph.operand(weight_matrix(32, 64)), .y = graph.operand(fp32_matrix(1, 64))});
  const auto device = open_device();
  const auto large = must(GraphJob::prepare(device, graph, groups_of(1, 2), 6));
  REQUIRE(large->plan().executable().bytes() > abi::l1::buffers - abi::l1::launch);
  // Its code lands where this one's results lie, and is queued before those have left.
  const auto small = must(Job::prepare(device, {.m = 32, .k = 64, .n = 256, .options = on_group(1, 2)}));
  for (int round = 0; round < 2; round++) {
    must(small->launch());
    must(large->launch());
    must(small->finish());
    must(large->finish());
  }
  CHECK(first_hazard(*device) == "");
}

TEST_CASE("a user's program can be a node, on views, between two matmuls") {
  // Each of two members moves one half of a matrix to the other half.
  pto::Program program;
  const uint32_t from = program.tensor({32, 64}), to = program.tensor({32, 64});
  const pto::TileId half = program.tload({from, {}, pto::Program::member() * 32, 32, 32}, pto::Layout::m32);
  program.tstore({to, {}, pto::Program::member() * -32 + 32, 32, 32}, half);

  graph::Graph graph;
  const View wide = graph.result(bf16_matrix(32, 160), Travel::through_dram);
  const View swapped = graph.result(bf16_matrix(32, 64), Travel::through_dram);
  graph.add(
      {.x = graph.operand(bf16_matrix(32, 50)), .weight = graph.operand(weight_matrix(50, 160)), .y = wide});
  graph.add(graph::ProgramNode{std::make_shared<pto::Program>(program),
                               std::make_shared<pto::Checked>(pto::check(program, 2).value()),
                               {part_of(wide, 0, graph.scalar(0, 3) * 32, 32, 64), swapped}});
  graph.add({.x = swapped,
             .weight = graph.operand(weight_matrix(64, 40)),
             .y = graph.operand(fp32_matrix(32, 40))});
  const auto job = must(GraphJob::prepare(open_device(), graph, groups_of(1, 2), 7));
  for (const uint32_t column : {0, 3}) must(job->run({column}));
}

TEST_CASE("NaN in a row reaches that row of the last node's result") {
  graph::Graph graph;
  const View x = graph.operand(bf16_matrix(3, 32)), h = graph.result(bf16_matrix(3, 64), Travel::in_l1);
  graph.add({.x = x, .weight = graph.operand(weight_matrix(32, 64)), .y = h});
  graph.add({.x = h, .weight = graph.operand(weight_matrix(64, 32)), .y = graph.operand(fp32_matrix(3, 32))});
  const auto device = open_device();
  const auto job = must(GraphJob::prepare(device, graph, {}, 8));
  std::vector<float> xs(96, 1), ys(96);
  xs[40] = NAN;
  const std::array operands{exec::Operand::in(xs), job->operands()[1], job->operands()[2],
                            exec::Operand::out(ys)};
  must(device->wait(must(job->plan().launch(operands))));
  for (size_t at = 0; at < ys.size(); at++) CHECK(std::isnan(ys[at]) == (at / 32 == 1));
}

TEST_CASE("an executable lives in DRAM until its plan is closed, and a full card still plans and launches") {
  const auto device = open_device();
  const uint64_t free_bytes = device->store().free_bytes();
  std::unique_ptr<exec::Plan> plan;
  CHECK(dram_used_by(*device, [&] {
          plan = must(exec::Plan::matmul(device, {1, weight_matrix(64, 64)}));
        }) > 0);
  CHECK(plan->is_in_dram());
  plan.reset();
  CHECK(device->store().free_bytes() == free_bytes);

  const auto job = must(Job::prepare(device, {.m = 3, .k = 200, .n = 1500}));
  std::vector<DramAllocation> all;
  while (device->store().free_bytes() != 0)
    all.push_back(
        must(device->store().allocate(device->store().largest_free_bytes() / device->store().banks())));
  plan = must(exec::Plan::matmul(device, {3, weight_matrix(200, 1500)}));
  CHECK_FALSE(plan->is_in_dram());
  std::vector<float> y(job->result().size());
  const std::array operands{job->operands()[0], job->operands()[1], exec::Operand::out(y)};
  for (int round = 0; round < 2; round++) {
    std::ranges::fill(y, 0);
    must(plan->launch(operands));
    must(job->run());
    CHECK(same_bits(y, job->result()));
  }
}

TEST_CASE("members read an executable from DRAM only if they ran another one last" * only_on_fake()) {
  const auto device = open_device();
  const Problem problem{.k = 64, .n = 64, .options = on_group(1, 2)};
  const auto first = must(Job::prepare(device, problem)), second = must(Job::prepare(device, problem));
  const auto code_bytes_read = [&](Job& job) {
    const fake::Chip& chip = *fake_behind(device->card().slot());
    const uint64_t before = chip.counters().dram_read_bytes;
    must(job.run());
    return chip.counters().dram_read_bytes - before - weight_matrix(64, 64).bytes();
  };
  CHECK(code_bytes_read(*first) == 0);
  CHECK(code_bytes_read(*first) == 0);
  CHECK(code_bytes_read(*second) == 0);
  CHECK(code_bytes_read(*first) == 2 * first->plan().executable().code.size());
  CHECK(code_bytes_read(*first) == 0);
}

TEST_CASE("plans take turns in one block of scratch, which goes when the last that needs it does") {
  const auto device = open_device();
  const uint64_t free_bytes = device->store().free_bytes();
  std::vector<std::unique_ptr<GraphJob>> jobs;
  for (const uint32_t hidden : {256, 512, 1024, 384})
    jobs.push_back(must(GraphJob::prepare(device, perceptron_graph(1, 32, hidden, 32, Travel::through_dram),
                                          groups_of(1, 2), hidden)));
  const uint64_t used = dram_used_by(*device, [&] {
    for (const auto& job : jobs) must(job->launch({1}));
    for (const auto& job : jobs) must(job->finish());
  });
  const uint32_t banks = device->store().banks();
  CHECK(used == activations_layout(bf16_matrix(32, 1024), banks).bytes_per_bank() * banks);
  jobs.clear();
  CHECK(device->store().free_bytes() == free_bytes);
}

TEST_CASE("prompts of many lengths need only the scratch of the longest") {
  const auto device = open_device();
  std::vector<std::unique_ptr<Job>> jobs;
  for (const uint32_t m : {65, 100, 70})
    jobs.push_back(must(Job::prepare(device, {.m = m, .k = 5200, .n = 4, .format = tile::Format::bfp4})));
  const uint64_t longest =
      activations_layout(bf16_matrix(100, 5200), device->store().banks()).bytes_per_bank();
  const uint64_t room = longest * device->store().banks();
  // All the rest is taken, and the launches are queued, so the block must be let go before it can grow.
  const DramAllocation rest =
      must(device->store().allocate((device->store().largest_free_bytes() - room) / device->store().banks()));
  for (const auto& job : jobs) must(job->launch());
  for (const auto& job : jobs) must(job->finish());
}

}  // namespace
}  // namespace fttt::test
