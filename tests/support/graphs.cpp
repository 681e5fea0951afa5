#include "tests/support/graphs.hpp"

#include <cmath>

#include "loader/stage/weight.hpp"
#include "runtime/exec/tensors.hpp"
#include "runtime/pto/interpret.hpp"
#include "runtime/tensor/cache.hpp"

namespace fttt::test {
namespace {

using Matrices = std::vector<std::vector<float>>;

class GraphInterpreter {
 public:
  GraphInterpreter(const graph::Graph& graph, std::span<const uint32_t> scalars, Matrices& values)
      : graph_{graph}, values_{values}, variables_(abi::variable::first_scalar) {
    variables_.insert(variables_.end(), scalars.begin(), scalars.end());
  }

  Result<void> run(std::span<const graph::Node> nodes) {
    for (const graph::Node& node : nodes)
      FT_TRY(std::visit([this](const auto& what) { return run_node(what); }, node.what));
    return {};
  }

 private:
  int64_t value_of(const Index& index) const {
    int64_t value = index.constant();
    for (const auto& [variable, factor] : index.terms()) value += factor * variables_.at(variable);
    return value;
  }

  Result<void> run_node(const graph::Repeat& loop) {
    int64_t& index = variables_[abi::variable::graph_loop(depth_++)];
    for (index = 0; index < value_of(loop.count); index++) FT_TRY(run(loop.body));
    depth_--;
    return {};
  }

  // Calls visit(element of the value, its number in the view).
  template <class Visit>
  void for_each_element(const graph::View& view, Visit visit) {
    const size_t stride = graph_.matrix_of(view).columns;
    const size_t corner = value_of(view.region.row) * stride + value_of(view.region.column);
    for (size_t row = 0; row < view.region.rows; row++) {
      for (size_t column = 0; column < view.region.columns; column++)
        visit(values_[view.value].at(corner + row * stride + column), row * view.region.columns + column);
    }
  }

  uint32_t scalar(uint32_t number) const { return variables_.at(abi::variable::scalar(number)); }

  // The scalars of each run of a node's program.
  template <class Leaf>
  std::vector<std::vector<uint32_t>> runs_of(const Leaf& node, uint32_t rows) const {
    std::vector<std::vector<uint32_t>> runs;
    if constexpr (std::is_same_v<Leaf, graph::PickNode>) {
      for (uint32_t row = 0; row < node.y.region.rows; row++) runs.push_back({row, scalar(node.rows + row)});
    } else if constexpr (requires { node.sequences; }) {
      for (uint32_t row = 0; row < rows; row++) {
        const uint32_t length = scalar(node.sequences.lengths + row);
        if (length != 0) runs.push_back({row, scalar(node.sequences.slots + row), length});
      }
    } else {
      runs.emplace_back();
      if constexpr (std::is_same_v<Leaf, graph::ProgramNode>) {
        for (const Index& index : node.scalars) runs[0].push_back(value_of(index));
      }
    }
    return runs;
  }

  template <class Leaf>
  Result<void> run_node(const Leaf& node) {
    const std::vector<graph::Access> accesses = graph::accesses_of(node);
    std::vector<pto::HostTensor> tensors(accesses.size());
    for (size_t index = 0; index < accesses.size(); index++)
      for_each_element(*accesses[index].view,
                       [&](float value, size_t) { tensors[index].values.push_back(value); });
    uint32_t members = 1;
    if constexpr (std::is_same_v<Leaf, graph::ProgramNode>)
      members = node.checked->paths().back().first_member + node.checked->paths().back().member_count;
    const pto::Program program = library::program_of(node, graph_);
    for (const auto& scalars : runs_of(node, accesses.empty() ? 0 : accesses[0].view->region.rows)) {
      const auto ran = pto::interpret(program, members, pto::RuleSet::none, tensors, scalars);
      if (!ran) return Failure{ran.error().error()};
    }
    for (size_t index = 0; index < accesses.size(); index++) {
      if (!accesses[index].writes) continue;
      for_each_element(*accesses[index].view,
                       [&](float& value, size_t at) { value = tensors[index].values[at]; });
    }
    return {};
  }

  const graph::Graph& graph_;
  Matrices& values_;
  std::vector<int64_t> variables_;
  uint32_t depth_ = 0;
};

// About eight ones and minus ones in each column, so that sums stay small through several matmuls.
Result<Tensor> upload_sparse_weight(Device& device, const TensorShape& shape, std::mt19937& random,
                                    std::vector<float>& by_input) {
  std::vector<float> by_output(by_input.size());
  for (size_t column = 0; column < shape.columns; column++) {
    for (int term = 0; term < 8; term++) {
      const size_t row = random() % shape.rows;
      by_output[column * shape.rows + row] = by_input[row * shape.columns + column] =
          random() % 2 == 0 ? 1 : -1;
    }
  }
  return stage::make_weight(device.store(), {shape.format, shape.rows, shape.columns}, by_output);
}

}  // namespace

TensorShape bf16_matrix(uint32_t rows, uint32_t columns) {
  return {TensorShape::Kind::dense, tile::Format::bf16, rows, columns};
}

TensorShape fp32_matrix(uint32_t rows, uint32_t columns) {
  return {TensorShape::Kind::dense, tile::Format::fp32, rows, columns};
}

TensorShape weight_matrix(uint32_t k, uint32_t n, tile::Format format) {
  return {TensorShape::Kind::weight, format, k, n};
}

graph::Graph perceptron_graph(uint32_t most_blocks, uint32_t k, uint32_t hidden, uint32_t n,
                              graph::Travel travel) {
  graph::Graph graph;
  const graph::View x = graph.operand(bf16_matrix(32 * most_blocks, k));
  const graph::View first = graph.operand(weight_matrix(k, hidden));
  const graph::View second = graph.operand(weight_matrix(hidden, n, tile::Format::bfp4));
  const graph::View y = graph.operand(fp32_matrix(32 * most_blocks, n));
  const graph::View h = graph.result(bf16_matrix(32, hidden), travel);
  graph.repeat(graph.scalar(0, most_blocks), [&](const Index& block) {
    graph.add({.x = part_of(x, block * 32, 0, 32, k), .weight = first, .y = h, .relu = true});
    graph.add({.x = h, .weight = second, .y = part_of(y, block * 32, 0, 32, n)});
  });
  return graph;
}

Result<std::unique_ptr<GraphJob>> GraphJob::prepare(const std::shared_ptr<Device>& device,
                                                    const graph::Graph& graph,
                                                    const library::PlacementRequest& request, uint32_t seed,
                                                    uint64_t on_card) {
  std::unique_ptr<GraphJob> job{new GraphJob{graph, seed}};
  job->plan_ = FT_TRY(exec::Plan::of(device, graph, request));
  job->values_.resize(graph.values().size());
  job->tensors_.resize(graph.values().size());
  for (size_t index = 0; index < graph.values().size(); index++) {
    const auto& [shape, travel] = graph.values()[index];
    std::vector<float>& values = job->values_[index];
    std::optional<Tensor>& tensor = job->tensors_[index];
    values.resize(size_t{shape.rows} * shape.columns);
    if (travel) continue;
    if (shape.kind == TensorShape::Kind::weight) {
      tensor = FT_TRY(upload_sparse_weight(*device, shape, job->random_, values));
    } else if (shape.kind == TensorShape::Kind::cache) {
      const CacheLayout cache{shape};
      tensor =
          FT_TRY(exec::create_cache(*device, cache.slots, cache.heads, cache.head_size, cache.positions));
      std::ranges::fill(values, NAN);
    } else if ((on_card >> job->operands_.size() % 64 & 1) != 0) {
      tensor = FT_TRY(exec::create_tensor(*device, shape.rows, shape.columns, shape.format));
    }
    job->operands_.push_back(tensor ? exec::Operand::on_card(*tensor) : exec::Operand::out(values));
  }
  return job;
}

Result<Ticket> GraphJob::launch(std::vector<uint32_t> scalars) {
  for (size_t index = 0; index < values_.size(); index++) {
    if (graph_.values()[index].shape.kind != TensorShape::Kind::dense) continue;
    for (float& value : values_[index])
      value = tolerance == 0 ? static_cast<float>(random_() % 3) - 1
                             : static_cast<float>(random_() % 255) / 64 - 2;
    if (adjust) adjust(index, values_[index]);
    if (tensors_[index]) FT_TRY(exec::write_tensor(plan_->device(), *tensors_[index], values_[index]));
  }
  expected_ = values_;
  scalars_ = std::move(scalars);
  ticket_ = FT_TRY(plan_->launch(operands_, scalars_));
  return ticket_;
}

Result<void> GraphJob::finish() {
  FT_TRY(plan_->device().wait(ticket_));
  FT_TRY(GraphInterpreter{graph_, scalars_, expected_}.run(graph_.nodes()));
  for (size_t index = 0; index < values_.size(); index++) {
    const auto& [shape, travel] = graph_.values()[index];
    if (shape.kind == TensorShape::Kind::cache) values_[index] = expected_[index];
    if (travel || shape.kind != TensorShape::Kind::dense) continue;
    if (tensors_[index]) FT_TRY(exec::read_tensor(plan_->device(), *tensors_[index], values_[index]));
    FT_TRY(compare(index));
  }
  return {};
}

Result<void> GraphJob::compare(size_t value) const {
  float largest = 0;
  for (const float wanted : expected_[value])
    largest = std::isfinite(wanted) ? std::max(largest, std::abs(wanted)) : largest;
  const auto [got, wanted] =
      std::ranges::mismatch(values_[value], expected_[value], [&](float left, float right) {
        return left == right || std::abs(left - right) <= tolerance * largest ||
               (std::isnan(left) && std::isnan(right));
      });
  if (got == values_[value].end()) return {};
  const size_t at = got - values_[value].begin(), columns = graph_.values()[value].shape.columns;
  return fail(Errc::error, "value {} has {} at row {}, column {}, but it should have {}", value, *got,
              at / columns, at % columns, *wanted);
}

Result<void> GraphJob::run(std::vector<uint32_t> scalars) {
  FT_TRY(launch(std::move(scalars)));
  return finish();
}

}  // namespace fttt::test
