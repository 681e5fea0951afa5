// Launches on small whole numbers, whose sums the matrix unit gets exactly right.
#pragma once

#include <memory>
#include <random>
#include <vector>

#include "runtime/exec/plan.hpp"

namespace fttt::test {

using Values = std::vector<float>;

// From -7 to 7, which even Bfp4_b holds.
Values small_numbers(std::mt19937& random, size_t count);

struct Weight {
  Weight(Device& device, std::mt19937& random, tile::Format format, uint32_t k, uint32_t n);

  Values times(const Values& x) const;

  Values values;  // [N, K].
  Tensor tensor;
};

struct MatmulCase {
  uint32_t m, k, n;
  tile::Format format;
  graph::Addend addend = graph::Addend::none;
  bool relu_to_bf16 = false;
  bool in_dram = false;  // Where x and y lie.
  exec::PlanOptions options{};
};

// A planned matmul that gets new activations at each launch, so that stale data is wrong data.
class CheckedMatmul {
 public:
  CheckedMatmul(const std::shared_ptr<Device>& device, std::mt19937& random, const MatmulCase& shape,
                std::optional<library::GridRequest> grid = {});

  void launch();
  void check();  // Waits for every launch, and compares each result.
  void forget();

 private:
  struct Launch {
    Ticket ticket = 0;
    Values expected, result;
    std::optional<Tensor> in_dram;
  };

  std::mt19937& random_;
  MatmulCase shape_;
  Weight weight_;
  std::unique_ptr<exec::Plan> plan_;
  std::vector<Launch> launches_;
};

}  // namespace fttt::test
