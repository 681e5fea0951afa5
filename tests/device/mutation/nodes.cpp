#include "tests/device/mutation/nodes.hpp"

#include <numeric>

#include "runtime/exec/tensors.hpp"
#include "tests/device/mutation/sums.hpp"
#include "tests/support/graphs.hpp"

namespace fttt::test {
namespace {

using exec::Operand;

library::PlacementRequest cores_at(NocCoord origin, uint32_t count) {
  return {library::Sharing::read, library::GroupRequest{1, count, origin}};
}

}  // namespace

// Every key is zero, so attention gives the mean of the values. Over 32 rows, it takes them in blocks.
void attend_over_three_spans(const std::shared_ptr<Device>& device, std::mt19937& random) {
  constexpr uint32_t length = 1100, heads = 8;
  const uint32_t size = random() % 4 == 0 ? 128 : 32;  // A wide head keeps the vector unit busy for longer.
  const Tensor cache = must(exec::create_cache(*device, 1, 1, size, length));
  const Values zeros(length * size), values = small_numbers(random, length * size), q(heads * size, 1);

  graph::Graph filling;
  filling.add(graph::AppendNode{filling.operand(fp32_matrix(length, size)),
                                filling.operand(fp32_matrix(length, size)),
                                filling.operand(cache.shape),
                                {filling.row_scalars(length, 0, 0), filling.row_scalars(length, 0, length)}});
  std::vector<uint32_t> scalars(2 * length);
  std::iota(scalars.begin() + length, scalars.end(), 1);
  const auto fill = must(exec::Plan::of(device, filling, cores_at({2, 3}, 2)));
  must(fill->launch(std::array{Operand::in(zeros), Operand::in(values), Operand::on_card(cache)}, scalars));

  graph::Graph attending;
  attending.add(graph::AttentionNode{attending.operand(fp32_matrix(1, heads * size)),
                                     attending.operand(cache.shape),
                                     attending.operand(fp32_matrix(1, heads * size)),
                                     {},
                                     {attending.row_scalars(1, 0, 0), attending.row_scalars(1, 0, length)}});
  const auto attend = must(exec::Plan::of(device, attending, cores_at({2, 4}, 2)));
  Values means(size), y(heads * size);
  for (size_t at = 0; at < values.size(); at++) means[at % size] += values[at];
  for (int round = 0; round < 3; round++) {
    must(device->wait(must(attend->launch(
        std::array{Operand::in(q), Operand::on_card(cache), Operand::out(y)}, std::array{0U, length}))));
    for (size_t at = 0; at < y.size(); at++) {
      if (!(std::abs(y[at] - means[at % size] / length) < 1e-5)) FAIL("wrong bits from attention");
    }
  }

  constexpr uint32_t rows = 64;
  graph::Graph prompting;
  prompting.add(
      graph::AttentionNode{prompting.operand(bf16_matrix(rows, size)),
                           prompting.operand(cache.shape),
                           prompting.operand(fp32_matrix(rows, size)),
                           {},
                           {prompting.row_scalars(rows, 0, 0), prompting.row_scalars(rows, 0, length)}});
  const Values queries(rows * size, 1);
  Values outputs(rows * size);
  scalars.assign(rows, 0);
  scalars.resize(2 * rows, length);
  const auto prompt = must(exec::Plan::of(device, prompting, cores_at({2, 4}, 2)));
  must(device->wait(must(prompt->launch(
      std::array{Operand::in(queries), Operand::on_card(cache), Operand::out(outputs)}, scalars))));
  for (size_t at = 0; at < outputs.size(); at++) {
    if (!(std::abs(outputs[at] - means[at % size] / length) < 1e-5))
      FAIL("wrong bits from a block's attention");
  }
}

// On a grid the pack hart computes SwiGLU while the next sums are made. Without one, the math hart does.
void gate_on_a_grid(const std::shared_ptr<Device>& device, std::mt19937& random) {
  constexpr uint32_t rows = 64, k = 32, n = 1024;
  const Weight gate{*device, random, tile::Format::bfp8, k, n}, up{*device, random, tile::Format::bfp8, k, n};
  graph::Graph graph;
  const auto result = [&] { return graph.result(fp32_matrix(rows, n), graph::Travel::in_l1); };
  const graph::View x = graph.operand(bf16_matrix(rows, k)), gates = result(), ups = result(),
                    gated = result();
  graph.add({.x = x, .weight = graph.operand(gate.tensor.shape), .y = gates});
  graph.add({.x = x, .weight = graph.operand(up.tensor.shape), .y = ups});
  graph.add(graph::ElementwiseNode{graph::Combine::swiglu, gates, ups, gated});
  graph.add(graph::NormNode{gated, {}, graph.operand(fp32_matrix(rows, n)), n, n, 1e-5F});

  const Values xs = small_numbers(random, rows * k);
  const auto run = [&](const library::PlacementRequest& request) {
    Values y(rows * n);
    const std::array operands{Operand::in(xs), Operand::on_card(gate.tensor), Operand::on_card(up.tensor),
                              Operand::out(y)};
    const auto plan = must(exec::Plan::of(device, graph, request));
    must(device->wait(must(plan->launch(operands))));
    return y;
  };
  const Values expected = run(cores_at({2, 3}, 2));
  for (const library::GridRequest grid : {library::GridRequest{1, 1}, {2, 2}}) {
    if (!same_bits(run({.grid = grid}), expected)) FAIL("wrong bits from SwiGLU on a grid");
  }
}

// One launch writes a row that the next, on other cores, reads with its weights.
void read_ahead_behind_a_writer(const std::shared_ptr<Device>& device, std::mt19937& random) {
  constexpr uint32_t rows = 4, columns = 64;
  const Tensor row = must(exec::create_tensor(*device, 1, columns, tile::Format::fp32));
  graph::Graph writing, reading;
  writing.add(graph::RegroupNode{writing.operand(bf16_matrix(1, columns)), writing.operand(row.shape), 1, 1});
  reading.add(graph::ElementwiseNode{graph::Combine::multiply, reading.operand(fp32_matrix(rows, columns)),
                                     reading.operand(row.shape),
                                     reading.operand(fp32_matrix(rows, columns))});
  const auto write = must(exec::Plan::of(device, writing, cores_at({2, 3}, 1)));
  const auto read = must(exec::Plan::of(device, reading, cores_at({2, 4}, 2)));
  for (int round = 0; round < 6; round++) {
    const Values factors = small_numbers(random, columns), x = small_numbers(random, rows * columns);
    Values y(rows * columns);
    must(write->launch(std::array{Operand::in(factors), Operand::on_card(row)}));
    must(
        device->wait(must(read->launch(std::array{Operand::in(x), Operand::on_card(row), Operand::out(y)}))));
    for (size_t at = 0; at < y.size(); at++) {
      if (y[at] != x[at] * factors[at % columns]) FAIL("wrong bits from a row that was read ahead");
    }
  }
}

}  // namespace fttt::test
