// What every back end asks before it trusts a chip, with one message for each wrong answer.
#pragma once

#include "runtime/backend/backend.hpp"

namespace fttt {

Result<void> require_blackhole(uint32_t vendor, uint32_t device);

// The PCIe tile's own id, which is never all ones while the link is up.
Result<uint32_t> read_pcie_node_id(Backend& backend);

// The link is up, and coordinates mean what we take them to mean.
Result<void> require_usable_noc(Backend& backend);

// Only an owner needs the full clock.
uint32_t power_flags_for(Access access);

void warn_power_refused();

// A word in the same window that is safe to read after a write to `address`. Not every register is.
uint64_t read_back_address(uint64_t address);

// One of `pids` is the owner. There may be none.
Failure owned_by(const std::vector<uint32_t>& pids);

}  // namespace fttt
