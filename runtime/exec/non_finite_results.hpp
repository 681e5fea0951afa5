// Follows NaN and infinity from a launch's operands to its results, since the card takes them for numbers.
#pragma once

#include "runtime/exec/operand.hpp"
#include "runtime/tensor/non_finite.hpp"

namespace fttt::exec {

// By operand: where the values that the launch stores must be corrected. If every input is finite, it is
// empty and nothing is allocated. Otherwise the log gets one warning.
//
// Only for matmuls of whole values, outside loops, is it known which results depend on which inputs.
std::vector<NonFiniteMap> find_non_finite_results(const graph::Graph& graph,
                                                  const compiler::Executable& executable,
                                                  std::span<const Operand> operands);

}  // namespace fttt::exec
