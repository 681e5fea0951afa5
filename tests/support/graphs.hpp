// Graphs for tests, and their oracle: each node's PTO program, run by the interpreter.
#pragma once

#include <functional>
#include <random>

#include "runtime/exec/plan.hpp"

namespace fttt::test {

TensorShape bf16_matrix(uint32_t rows, uint32_t columns);
TensorShape fp32_matrix(uint32_t rows, uint32_t columns);
TensorShape weight_matrix(uint32_t k, uint32_t n, tile::Format format = tile::Format::bfp8);

// y = relu(x W1) W2 for as many blocks of 32 rows as its one scalar says. Its operands are x, W1, W2 and y.
graph::Graph perceptron_graph(uint32_t most_blocks, uint32_t k, uint32_t hidden, uint32_t n,
                              graph::Travel travel);

// A plan with operands of small whole numbers, on which the card and the interpreter agree exactly. For nodes
// that round, set `tolerance`. A cache lasts from launch to launch, and only attention shows what it holds.
class GraphJob {
 public:
  // Bit i of `on_card` puts dense operand i in DRAM.
  static Result<std::unique_ptr<GraphJob>> prepare(const std::shared_ptr<Device>& device,
                                                   const graph::Graph& graph,
                                                   const library::PlacementRequest& request, uint32_t seed,
                                                   uint64_t on_card = 0);

  // Each launch draws new values for every dense operand, outputs too, so that stale data is wrong data.
  Result<Ticket> launch(std::vector<uint32_t> scalars = {});
  // Waits for the last launch, and fails unless every element of every operand is what it should be.
  Result<void> finish();
  Result<void> run(std::vector<uint32_t> scalars = {});

  // Unless it is zero, operands are fractions, and an element may be wrong by this share of its matrix's
  // largest.
  double tolerance = 0;
  // If set, it may change each dense operand's values after they are drawn.
  std::function<void(graph::ValueId, std::span<float>)> adjust;

  exec::Plan& plan() { return *plan_; }
  std::span<const exec::Operand> operands() const { return operands_; }

 private:
  GraphJob(graph::Graph graph, uint32_t seed) : graph_{std::move(graph)}, random_{seed} {}

  Result<void> compare(size_t value) const;

  graph::Graph graph_;
  std::mt19937 random_;
  // By value. The matrices are row-major, and a weight's is [K, N].
  std::vector<std::vector<float>> values_, expected_;
  std::vector<std::optional<Tensor>> tensors_;
  std::vector<exec::Operand> operands_;
  std::unique_ptr<exec::Plan> plan_;
  std::vector<uint32_t> scalars_;
  Ticket ticket_ = 0;
};

}  // namespace fttt::test
