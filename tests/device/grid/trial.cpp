#include "tests/device/grid/trial.hpp"

#include "loader/stage/weight.hpp"
#include "runtime/exec/tensors.hpp"

namespace fttt::test {

Trial::Trial(const std::shared_ptr<Device>& device, const graph::Graph& graph,
             const library::PlacementRequest& request, uint32_t seed, uint64_t on_card)
    : plan_{must(exec::Plan::of(device, graph, request))} {
  std::mt19937 random{seed};
  // A short table is much quicker than a draw for each element.
  std::vector<float> table(1021);
  std::ranges::generate(table,
                        [&, normal = std::normal_distribution<float>{}]() mutable { return normal(random); });
  for (const graph::Value& value : graph.values()) {
    if (value.travel) continue;
    const TensorShape& shape = value.shape;
    const bool is_weight = shape.kind == TensorShape::Kind::weight;
    const float scale = is_weight ? 1 / std::sqrt(static_cast<float>(shape.rows)) : 1;
    std::vector<float> values(size_t{shape.rows} * shape.columns);
    uint32_t state = random();
    for (float& element : values)
      element = scale * table[((state = state * 1664525 + 1013904223) >> 8) % 1021];
    const bool in_dram = (on_card >> held_.size() & 1) != 0;
    Held& held = held_.emplace_back();
    if (is_weight) {
      held.tensor =
          must(stage::make_weight(device->store(), {shape.format, shape.rows, shape.columns}, values));
      continue;
    }
    if (in_dram) held.tensor = must(exec::create_tensor(*device, shape.rows, shape.columns, shape.format));
    held.before = std::move(values);
  }
}

Ticket Trial::launch() {
  std::vector<exec::Operand> operands;
  for (Held& held : held_) {
    held.after = held.before;
    if (held.tensor && !held.before.empty())
      must(exec::write_tensor(plan_->device(), *held.tensor, held.before));
    operands.push_back(held.tensor ? exec::Operand::on_card(*held.tensor) : exec::Operand::out(held.after));
  }
  return must(plan_->launch(operands));
}

std::vector<float> Trial::run() {
  must(plan_->device().wait(launch()));
  std::vector<float> all;
  for (size_t index = 0; index < held_.size(); index++) {
    Held& held = held_[index];
    if (plan_->executable().tensors()[index].stores == 0) continue;
    if (held.tensor) must(exec::read_tensor(plan_->device(), *held.tensor, held.after));
    all.insert(all.end(), held.after.begin(), held.after.end());
  }
  REQUIRE(!all.empty());
  return all;
}

std::vector<float> bits_without_grid(const graph::Graph& graph, uint32_t seed) {
  static const std::shared_ptr<Device> fake = must(Device::open("fake"));
  Trial trial{fake, graph, {.group = library::GroupRequest{1, 2}}, seed};
  REQUIRE(!trial.plan().executable().placement().grid);
  return trial.run();
}

graph::Graph layer_graph(uint32_t rows, uint32_t hidden, uint32_t inner, tile::Format format) {
  graph::Graph graph;
  const auto result = [&](const TensorShape& shape) { return graph.result(shape, graph::Travel::in_l1); };
  const auto weight = [&](uint32_t k, uint32_t n) { return graph.operand(weight_matrix(k, n, format)); };
  const graph::View input = graph.operand(fp32_matrix(rows, hidden)), x = result(bf16_matrix(rows, hidden));
  graph.add(graph::NormNode{input, {}, x, hidden, hidden, 1e-5F});
  const graph::View wide = result(fp32_matrix(rows, hidden)), biased = graph.operand(fp32_matrix(rows, 40));
  graph.add({.x = x, .weight = weight(hidden, hidden), .y = wide});
  graph.add({x, weight(hidden, 40), biased, graph::Addend::bias, graph.operand(fp32_matrix(1, 40))});
  graph.add({.x = x,
             .weight = graph.operand(weight_matrix(hidden, 70)),
             .y = graph.operand(bf16_matrix(rows, 70))});

  const graph::View normed = result(bf16_matrix(rows, hidden)), gated = result(bf16_matrix(rows, inner));
  const graph::View gate = result(fp32_matrix(rows, inner)), up = result(fp32_matrix(rows, inner));
  graph.add(graph::NormNode{wide, {}, normed, hidden, hidden, 1e-5F});
  graph.add({.x = normed, .weight = weight(hidden, inner), .y = gate});
  graph.add({.x = normed, .weight = weight(hidden, inner), .y = up});
  graph.add(graph::ElementwiseNode{graph::Combine::swiglu, gate, up, gated});
  graph.add(
      {gated, weight(inner, hidden), graph.operand(fp32_matrix(rows, hidden)), graph::Addend::matrix, wide});
  return graph;
}

}  // namespace fttt::test
