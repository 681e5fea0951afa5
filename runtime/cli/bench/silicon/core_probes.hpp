// The probes of what is inside a core.
#pragma once

#include <vector>

#include "runtime/cli/bench/silicon/probe.hpp"

namespace fttt::bench::in_core {

std::vector<Probe> hart_probes();
std::vector<Probe> unpacker_probes();
std::vector<Probe> matrix_probes();
std::vector<Probe> vector_probes();
std::vector<Probe> packer_probes();

}  // namespace fttt::bench::in_core
