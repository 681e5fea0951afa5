// What the coprocessor's work costs, each figure with its source. Pages are those of tt-isa-documentation
// under TensixTile/. Files under sims/ are those of boopdotpng/blackhole-py, which measured a p150. An
// estimate has no published figure behind it.
#pragma once

#include <cstdint>

namespace fttt::fake::tensix::timing {

// BabyRISCV/PushTensixInstruction.md: a push stalls while this many instructions are short of the wait gate.
inline constexpr uint32_t queue_instructions = 29;
// Estimate: a cycle each for the queue, the MOP expander and the replay expander.
inline constexpr uint32_t frontend_cycles = 3;
// STALLWAIT.md: from a condition being met to the release of the blocked instruction.
inline constexpr uint32_t wait_release_cycles = 1;

// ConfigurationUnit.md: WRCFG and CFGSHIFTMASK. The second is not pipelined.
inline constexpr uint32_t config_write_cycles = 2;
// Estimate, used only to report a hazard: how long SETDMAREG may take to reach the register that WRCFG reads.
inline constexpr uint32_t gpr_settle_cycles = 32;

// sims/probes/FPU.md: one instruction a cycle, but six from one sum into a block of Dst to the next.
inline constexpr uint32_t mvmul_cycles = 6;

// UNPACR_Regular.md: working out the address holds the thread.
inline constexpr uint32_t unpack_issue_cycles = 2;
// The "handoff" cases of sims/probes/UNPACK.md: from then until the unpacker can start, while the thread goes
// on; and from the end of a transfer until its bank can be used.
inline constexpr uint32_t unpack_lead_cycles = 10, unpack_finish_cycles = 6;
// UNPACR_Regular.md, Blackhole's default throttle. tenstorrent/tt-llk#131 agrees: 28 cycles for a bf16 tile
// is 58%. sims/probes/UNPACK.md: each unpacker keeps this rate while the other works.
inline constexpr uint32_t unpack_bytes_per_cycle = 128;
inline constexpr uint32_t unpack_bfp4_bytes_per_cycle = 64;
// sims/probes/UNPACK.md: a face of Bfp8_b takes 2.25 cycles, of which its datums account for two.
inline constexpr uint32_t unpack_exponents_per_cycle = 64;
// sims/probes/UNPACK.md: while the NoC streams into L1, a bf16 tile takes 28.2 to 30.5 cycles, or 29.5 on
// average.
inline constexpr double unpack_speed_lost_to_noc = 1 - 16 / 29.5;
// sims/probes/PACK.md: a tile of a 32-bit Dst takes 34 cycles, as bf16 or as fp32. We put the odd two down to
// the PACR that says that it is the last.
inline constexpr uint32_t pack_rows_per_cycle = 2, pack_flush_cycles = 2;
// The "contend" cases of sims/probes/PACK.md: while the NoC streams through L1, a tile of bf16 loses 1.4
// cycles and one of fp32 0 to 7. That is 1.6 for 2 KiB, on average.
inline constexpr double pack_cycles_lost_per_byte = 1.6 / 2048;
// Estimate: the packer takes as long to reach L1 as a hart's load (BabyRISCV/README.md).
inline constexpr uint32_t l1_latency_cycles = 8;

// VectorUnit.md: the vector unit takes one instruction a cycle.
inline constexpr uint32_t vector_issue_cycles = 1;
// SFPMAD.md: from a multiply or a floating-point add to an instruction that reads its result.
inline constexpr uint32_t vector_multiply_cycles = 2;
// SFPSWAP.md and SFPSHFT2.md: from a swap or a move between lanes to any vector instruction but SFPNOP.
inline constexpr uint32_t vector_shuffle_cycles = 2;
// Dst.md: what was written is unreadable for four cycles. We take that to hold for SFPSTORE, as a precaution.
inline constexpr uint32_t vector_store_cycles = 5;
// SFPLOAD.md: three instructions must come between the matrix unit's write of Dst and a load of it.
inline constexpr uint32_t matrix_to_vector_cycles = 4;
// Estimate, used only to report a hazard: how long ZEROACC is in the way of SFPSTORE. A STALLWAIT takes as
// long.
inline constexpr uint32_t zeroacc_to_store_cycles = 3;
// Dst.md: the vector unit keeps a half of Dst for this long after each access. sims/probes/FPU.md agrees:
// handing a half from the matrix unit to this one and back costs 12 cycles.
inline constexpr uint32_t vector_dst_hold_cycles = 7;

// With erratic timing only. Nothing bounds how long L1's other clients can hold a unit up.
inline constexpr uint32_t erratic_one_in = 32;
inline constexpr uint32_t erratic_longest_cycles = 4096;

}  // namespace fttt::fake::tensix::timing
