// What every back end asks before it trusts a chip, with one message for each wrong answer.
#pragma once

#include "runtime/backend/backend.hpp"

namespace fttt {

Result<void> require_blackhole(uint32_t vendor, uint32_t device);

// The PCIe tile's own id, which is never all ones while the link is up.
Result<uint32_t> read_pcie_node_id(Backend& backend);

// Checks that the PCIe link is up, and that the NoC translates coordinates.
Result<void> require_usable_noc(Backend& backend);

// Only an owner needs the full clock.
uint32_t power_flags_for(Access access);

void warn_power_refused();

// A word in the same window that is safe to read after a write to `address`. Not every register is.
uint64_t read_back_address(uint64_t address);

// The error for a card that one of `pids` owns. The list may be empty.
Failure owned_by(const std::vector<uint32_t>& pids);

}  // namespace fttt
