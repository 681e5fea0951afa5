// Which tiles of its tensors a checked program stores.
#pragma once

#include "runtime/library/node.hpp"

namespace fttt::library {

// By tensor. Every store must be known to lie on tile boundaries.
std::vector<Coverage> find_coverage(const pto::Checked& checked);

}  // namespace fttt::library
