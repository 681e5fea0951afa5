// Every timing constant outside the coprocessor, in cycles of the 1.35 GHz clock.
// Change one only for a source that can be cited.
//
//   [RV]     tt-isa-documentation, BlackholeA0/TensixTile/BabyRISCV/README.md
//   [pyRV]   boopdotpng/blackhole-py, sims/probes/RISCV.md: measured on a p150
//   [NoC]    tt-isa-documentation, BlackholeA0/NoC/README.md
//   [PCIe]   the same, WormholeB0/PCIExpressTile/README.md: measured on Wormhole; Blackhole's has no figures
//   [BAR]    boopdotpng/tenstorrent-docs, hardware/pcie-and-tt-kmd.md and pcie-dma-and-sysmem.md
//   [fit]    fitted to the Blackhole measurements in tt-metal's noc_latencies.yaml
//   [55898]  tt-metal issue 55898
//   [bank]   boopdotpng/blackhole-py, sims/noc_findings.md, "DRAM bank model": measured on a p150
//   [mix]    the same project, docs/dram-traffic-patterns.md, section 1.3
//   [guess]  no source gives it
#pragma once

#include <cstdint>

namespace fttt::fake::timing {

inline constexpr double cycles_per_ns = 1.35;
constexpr double bytes_per_cycle(double gb_per_s) { return gb_per_s / cycles_per_ns; }

// A hart issues one instruction a cycle. A latency is the distance to the first one that can use the result.
inline constexpr uint32_t multiply_latency = 2;                // [RV]
inline constexpr uint32_t divide_trivial = 2;                  // [RV] By zero or one.
inline constexpr uint32_t divide_least = 6, divide_most = 33;  // [RV]
inline constexpr uint32_t divide_step = 4;  // [pyRV] That many more cycles for that many bits of dividend.
inline constexpr uint32_t mispredict_bubble = 4;    // [RV] [pyRV] A branch is expected to do as it last did.
inline constexpr uint32_t wrong_return_bubble = 8;  // [pyRV] A jalr is expected to go where it last went.
inline constexpr uint32_t most_fused = 4;          // [RV] Adjacent Tensix words that are pushed in one cycle.
inline constexpr uint32_t near_load_latency = 2;   // [RV] Local RAM, or a hit in the data cache.
inline constexpr uint32_t l1_load_latency = 8;     // [RV]
inline constexpr uint32_t l1_loads_in_flight = 4;  // [pyRV] Independent loads take 1.76 cycles each.
inline constexpr uint32_t register_load_latency = 7;  // [RV]
inline constexpr uint32_t drain_load_latency = 3;     // [RV]
inline constexpr uint32_t l1_store_interval = 5;      // [RV] For each 16-byte line.
inline constexpr uint32_t store_queue_entries = 4;    // [RV]
inline constexpr uint32_t l1_store_latency = 6;     // [pyRV] Until a fence or a load of that word can go on.
inline constexpr uint32_t other_store_latency = 5;  // [pyRV] Until a fence can.
inline constexpr uint32_t serializing_instruction = 4;  // [pyRV] A fence or a CSR access.

// boopdotpng/blackhole-py, sims/probes/SFPU.md and RISCSYNC.md: code that runs for the first time takes a
// cycle more for eight instructions. A loop of 2 KiB then never misses, and one of just over 4 KiB about once
// a turn.
inline constexpr uint32_t instruction_cache_bytes = 4096;
inline constexpr uint32_t instruction_line_bytes = 32;
inline constexpr uint32_t prefetched_line = 1;

inline constexpr uint32_t l1_traffic_period = 2048;  // [guess] The NoC's use of an L1 is averaged over this.

inline constexpr uint32_t flit_bytes = 64;       // [NoC] A packet has one more flit, its header.
inline constexpr double flit_cycles = 1.03;      // [fit] 61.9 bytes a cycle in the longest packet.
inline constexpr uint32_t hop = 9;               // [NoC]
inline constexpr uint32_t enter_and_leave = 10;  // [NoC] From NIU to router and from router to NIU.
inline constexpr uint32_t niu_issue = 14;        // [fit] From the hart's store to the request's first flit.
inline constexpr uint32_t l1_read = 26;          // [fit] From a request's arrival to its answer's first flit.
inline constexpr uint32_t l1_write = 18;         // [fit] From the last flit's arrival to the acknowledgement.
inline constexpr double reserve_approach_hop = 15.5;  // [fit] Reserving a multicast's path to its rectangle,
inline constexpr double reserve_inner_hop = 18;       // [fit] and on to the far corner: there and back.
inline constexpr uint32_t most_requests_in_flight =
    128;  // [guess] Of one NIU; further ones keep their initiator.

inline constexpr double dram_bytes_per_cycle = 47.4;  // [bank] The peak, 64 GB/s, which one stream reaches.
inline constexpr double dram_request = 1;             // [55898] Of the bank's time: 2 KiB reads reach 98%.
inline constexpr double dram_port_interval = 17.4;    // [bank] Between reads at one port.
inline constexpr uint32_t dram_row_bytes = 8192;      // [bank] Address bits 13 to 16 choose the array.
inline constexpr uint32_t dram_arrays = 16;           // [bank] GDDR6 calls them banks.
inline constexpr double dram_row_change =
    10;  // [bank] From an array's last byte in one row to its first in another.
inline constexpr double dram_row_interval = 33.4;  // [bank] Between the first bytes of two rows of an array.
inline constexpr double dram_turn = 35;            // [mix] 26 ns, from writing to reading.
inline constexpr uint32_t dram_turn_batch_bytes =
    16384;  // [bank] At least this much moves between two such turns.
inline constexpr uint32_t dram_write_buffer_bytes = 4096;  // [guess] Further writes hold up their senders.
inline constexpr uint32_t dram_read = 140;                 // [fit] As l1_read.
inline constexpr uint32_t dram_write = 36;                 // [fit] As l1_write.

inline constexpr uint32_t pcie_one_way =
    392;  // [PCIe] Half of 580 ns, from the PCIe tile to host memory and back.
inline constexpr uint32_t pcie_acknowledge = 203;  // [PCIe] 150 ns: the controller answers a write itself.
inline constexpr double bar_write_dram_rate = bytes_per_cycle(7.6);  // [BAR]
inline constexpr double bar_write_l1_rate = bytes_per_cycle(5.2);    // [BAR]
inline constexpr double bar_read_rate = bytes_per_cycle(0.04);       // [BAR] 0.03 to 0.044
inline constexpr double host_write_rate = bytes_per_cycle(12.5);     // [BAR] 10 to 15, by a core.
inline constexpr double host_read_rate = host_write_rate;  // [BAR] As writes; [PCIe] has twice that.
inline constexpr uint32_t arc_message = 2000;              // [guess]

}  // namespace fttt::fake::timing
