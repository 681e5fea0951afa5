// The trace of a graph of several nodes: each member's nodes, the gateway, PCIe and DRAM, all on the
// gateway's clock.
#pragma once

#include "runtime/exec/plan.hpp"

namespace fttt::exec {

// After a launch that was traced by nodes.
Result<trace::Recording> read_graph_trace(Card& card, NocCoord gateway, const CompiledGraph& compiled);

}  // namespace fttt::exec
