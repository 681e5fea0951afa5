// The PCIe tile: its identity, its BARs, and the way from the NoC to host memory.
// Source: tt-isa-documentation, BlackholeA0/PCIExpressTile; tt-kmd, blackhole.c.
// Checked: ttsim. Not checked: silicon.
#pragma once

#include <stdint.h>

namespace fttt::hw::pcie {

inline constexpr uint32_t vendor_id = 0x1E52;
inline constexpr uint32_t blackhole_id = 0xB140;
inline constexpr uint32_t wormhole_id = 0x401E;
inline constexpr uint32_t grayskull_id = 0xFACA;

// Offsets in configuration space.
inline constexpr uint32_t config_id = 0x00;  // The vendor in the low half.
inline constexpr uint32_t config_command = 0x04;
inline constexpr uint32_t command_memory_on = 1U << 1;
constexpr uint32_t config_bar(uint32_t bar) { return 0x10 + 4 * bar; }  // 64 bits, the low four being flags.

inline constexpr uint64_t bar0_bytes = 512ULL << 20;
inline constexpr uint64_t bar2_bytes = 1ULL << 20;
inline constexpr uint64_t bar4_bytes = 32ULL << 30;  // A host may grant less, or nothing.

// The tile's own NoC 0 interface in BAR0, with the offsets of niu.hpp. Reading it does not use the NoC.
inline constexpr uint32_t niu_in_bar0 = 0x1FD0'4000;
inline constexpr uint32_t niu_bytes = 0x1000;
inline constexpr uint32_t dead_read = 0xFFFF'FFFF;  // What a load gives when nothing answers.

// The top six bits of a NoC address at this tile choose a route to the host.
inline constexpr uint32_t route_shift = 58;
inline constexpr uint64_t route_direct = 0;                   // The rest is a bus address.
inline constexpr uint64_t route_iatu = 4ULL << route_shift;   // The rest goes through the regions below.
inline constexpr uint64_t route_bytes = 1ULL << route_shift;  // An address in no region passes unchanged.

// The outbound address translator, in BAR2.
namespace iatu {
inline constexpr uint32_t region_count = 16;
constexpr uint32_t region(uint32_t index) { return 0x1000 + index * 0x200; }
inline constexpr uint32_t control_1 = 0x00;
inline constexpr uint32_t wide_limit = 1U << 13;  // In control_1: limit_high counts.
inline constexpr uint32_t control_2 = 0x04;
inline constexpr uint32_t enable = 1U << 31;  // In control_2.
inline constexpr uint32_t base_low = 0x08;
inline constexpr uint32_t base_high = 0x0C;
inline constexpr uint32_t limit_low = 0x10;  // The last byte inside.
inline constexpr uint32_t target_low = 0x14;
inline constexpr uint32_t target_high = 0x18;
inline constexpr uint32_t control_3 = 0x1C;
inline constexpr uint32_t limit_high = 0x20;
}  // namespace iatu

}  // namespace fttt::hw::pcie
