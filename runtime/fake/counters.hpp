// What a chip has done.
#pragma once

#include <cstdint>

namespace fttt::fake {

// Totals since the chip was made.
struct Counters {
  uint64_t cycle = 0;
  uint64_t instructions = 0;  // Turns of a polling loop that a hart slept through are left out.
  uint64_t tensix_instructions = 0;
  uint64_t noc_requests = 0;
  uint64_t multicasts = 0;
  uint64_t widest_multicast = 0;  // In destinations.
  uint64_t dram_read_bytes = 0;   // By cores.
  uint64_t dram_write_bytes = 0;
  uint64_t host_read_bytes = 0;  // From and to host memory, by cores.
  uint64_t host_write_bytes = 0;
  uint64_t bar_accesses = 0;  // Calls of read_bar() and write_bar().
  uint64_t bar_read_bytes = 0;
  uint64_t bar_write_bytes = 0;
  uint64_t bar_dram_write_bytes = 0;
  uint64_t core_boots = 0;             // Times that a BRISC left reset.
  uint64_t last_bar_write_cycle = 0;   // When the host issued its last store to a window: the doorbell.
  uint64_t last_host_write_cycle = 0;  // When the last write by a core arrived in host memory.
};

}  // namespace fttt::fake
