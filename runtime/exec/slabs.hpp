// A large matmul whose x and y are in host memory runs as several launches, each on a slab of its rows. One
// slab's x crosses PCIe while the y of the slab before it does, and most of the arithmetic hides behind both.
#pragma once

#include <mutex>

#include "runtime/exec/plan.hpp"

namespace fttt::exec {

// Thread-safe.
class Plan::Slabs {
 public:
  // Null unless the plan is one matmul on a grid, with enough rows.
  static std::unique_ptr<Slabs> of(Plan& whole);
  Slabs(Plan& whole, const graph::MatmulNode& node, uint32_t rows)
      : whole_{whole}, node_{node}, rows_{rows} {}

  // The operands must have passed their check.
  bool suit(std::span<const Operand> operands) const;
  Result<Ticket> launch(std::span<const Operand> operands);

 private:
  class Pipeline;

  Result<CompiledGraph> compile(const library::Target& target) const;

  Plan& whole_;
  const graph::MatmulNode& node_;
  uint32_t rows_;  // Of a slab.
  std::mutex mutex_;
  std::unique_ptr<Plan> plan_;  // For one slab. The first launch that needs it makes it.
};

}  // namespace fttt::exec
