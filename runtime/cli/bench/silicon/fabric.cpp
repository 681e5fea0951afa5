// Probes of the NoC and of DRAM.
#include "runtime/cli/bench/silicon/probe.hpp"

namespace fttt::bench {

std::vector<Probe> fabric_probes() { return {}; }

}  // namespace fttt::bench
