// Builds a small graph whose operands are matrices in host memory, and runs it.
#pragma once

#include <deque>
#include <random>

#include "tests/support/device.hpp"
#include "tests/support/graphs.hpp"

namespace fttt::test {

struct Matrix {
  uint32_t rows, columns;
  std::vector<float> values = std::vector<float>(size_t{rows} * columns);
  graph::View view{};

  float& at(size_t row, size_t column) { return values[row * columns + column]; }
  float at(size_t row, size_t column) const { return values[row * columns + column]; }
  std::span<const float> row(size_t number) const {
    return std::span{values}.subspan(number * columns, columns);
  }
};

class NodeRig {
 public:
  NodeRig(std::shared_ptr<Device> device, uint32_t seed) : random{seed}, device_{std::move(device)} {}

  // Normal random values. With `on_card` they are written to a tensor before each launch, and an output is
  // read from one.
  Matrix& input(uint32_t rows, uint32_t columns, bool on_card = false,
                tile::Format format = tile::Format::fp32);
  Matrix& output(uint32_t rows, uint32_t columns, bool on_card = false,
                 tile::Format format = tile::Format::fp32);
  graph::View bind(const Tensor& tensor);
  // A copy of an FP32 view, as a result.
  graph::View copied(const graph::View& view, graph::Travel travel = graph::Travel::in_l1);

  // It plans the graph the first time.
  Result<void> run(const std::vector<uint32_t>& scalars = {});
  exec::Plan& plan() { return *plan_; }

  graph::Graph graph;
  library::PlacementRequest placement;
  std::mt19937 random;

 private:
  struct Operand {
    Matrix matrix;
    std::optional<Tensor> tensor;
    bool is_output;
  };

  std::shared_ptr<Device> device_;
  std::deque<Operand> operands_;
  std::unique_ptr<exec::Plan> plan_;
};

// On the fake, also seeds that change its timing, another board, and a host whose memory the card cannot
// reach.
std::vector<std::shared_ptr<Device>> node_devices();

// Mostly the library's own choice, and otherwise a small group.
library::PlacementRequest any_placement();

// Mostly a size that decoders use, and otherwise any up to `most`.
uint32_t any_rows(uint32_t most);

inline float rounded_to_bf16(float value) { return tile::from_bf16(tile::to_bf16(value)); }

}  // namespace fttt::test
