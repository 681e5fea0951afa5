// Chooses the cores for a program, and makes its blueprint. Pure.
#pragma once

#include "runtime/ops/blueprint.hpp"
#include "runtime/ops/matmul_program.hpp"

namespace fttt::ops {

enum class Sharing : uint32_t { standard, multicast, read };

struct PlanOptions {
  Fidelity fidelity = Fidelity::standard;
  Sharing sharing = Sharing::standard;
  std::optional<GroupRequest> group{};
};

// The cores that a plan is made for.
struct Site {
  const Topology& topology;
  std::span<const NocCoord> usable;
};

struct Design {
  pto::Program program;
  Blueprint blueprint;
  std::optional<uint32_t> addend{};  // An operand that may be the same tensor as the result.
  std::optional<Matmul> matmul{};    // Unless the program is the caller's own.
};

// The one group that the options ask for, or a single core.
Result<Team> requested_team(const Site& site, const PlanOptions& options);

Result<Design> design_matmul(const Site& site, const Matmul& matmul, const PlanOptions& options);

}  // namespace fttt::ops
