// Runs a graph on normally distributed values, so that any change in the order of a sum shows in the bits.
#pragma once

#include "tests/support/device.hpp"
#include "tests/support/graphs.hpp"

namespace fttt::test {

class Trial {
 public:
  // Bit i of `on_card` puts dense operand i in DRAM. The values depend on the seed alone.
  Trial(const std::shared_ptr<Device>& device, const graph::Graph& graph,
        const library::PlacementRequest& request, uint32_t seed, uint64_t on_card = 0);

  Ticket launch();
  // The operands that a launch writes, end to end.
  std::vector<float> run();

  exec::Plan& plan() { return *plan_; }

 private:
  struct Held {
    std::vector<float> before, after;
    std::optional<Tensor> tensor;
  };

  std::vector<Held> held_;
  std::unique_ptr<exec::Plan> plan_;
};

// The same by the flow that takes 32 rows at a time, whose bits the `release` suite holds to the release's.
std::vector<float> bits_without_grid(const graph::Graph& graph, uint32_t seed);

// x goes through three projections, one with a bias, and then a gated layer with a residual.
graph::Graph layer_graph(uint32_t rows, uint32_t hidden, uint32_t inner, tile::Format format);

}  // namespace fttt::test
