// The plug-in's operations in plain loops. It stands in for ggml's CPU back end, and is the tests' oracle.
#pragma once

#include "integrations/ggml/core/graph.hpp"

namespace fttt::test {

// Every tensor is taken to lie where `locate` says. Op::other negates its source.
void compute_plainly(const plugin::Tensor& node, const std::function<std::byte*(std::byte*)>& locate);

}  // namespace fttt::test
