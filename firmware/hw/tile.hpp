// A Tensix tile as its five RISC-V harts and the NoC see it.
// Source: tt-isa-documentation, BlackholeA0/TensixTile (BabyRISCV/README.md, SoftReset.md).
// Checked: ttsim. Not checked: silicon.
#pragma once

#include <stdint.h>

namespace fttt::hw {

enum class Hart : uint32_t { brisc, trisc0, trisc1, trisc2, ncrisc };
inline constexpr uint32_t hart_count = 5;

namespace tile {
inline constexpr uint32_t l1_bytes = 0x18'0000;
inline constexpr uint32_t local_ram = 0xFFB0'0000;  // Private to each hart.
inline constexpr uint32_t local_ram_bytes[hart_count] = {8192, 4096, 4096, 4096, 8192};

inline constexpr uint32_t soft_reset = 0xFFB1'21B0;
// Only these bits may ever be set: the others reset parts of the coprocessor, and can spoil its arithmetic.
inline constexpr uint32_t reset_bit[hart_count] = {1U << 11, 1U << 12, 1U << 13, 1U << 14, 1U << 18};
inline constexpr uint32_t reset_all_harts = 0x4'7800;

inline constexpr uint32_t default_reset_pc[hart_count] = {0, 0x6000, 0xA000, 0xE000, 0x1'2000};
inline constexpr uint32_t trisc_reset_pc = 0xFFB1'2228;         // Three words.
inline constexpr uint32_t trisc_reset_pc_enable = 0xFFB1'2234;  // Bits 0 to 2.
inline constexpr uint32_t ncrisc_reset_pc = 0xFFB1'2238;
inline constexpr uint32_t ncrisc_reset_pc_enable = 0xFFB1'223C;
inline constexpr uint32_t dst_clock_gating = 0xFFB1'2240;

inline constexpr uint32_t cycles_low = 0xFFB1'21F0;  // Reading it latches the high word.
inline constexpr uint32_t cycles_high_latched = 0xFFB1'21F8;

inline constexpr uint32_t tensix_push = 0xFFE4'0000;  // A TRISC's store queues one instruction on its thread.
inline constexpr uint32_t tensix_done = 0xFFE8'0004;  // A TRISC's load waits for its thread to finish.
inline constexpr uint32_t tensix_config = 0xFFEF'0000;

inline constexpr uint32_t csr_config = 0x7C0;
inline constexpr uint32_t csr_no_fusion = 1U << 18;  // Adjacent in-stream Tensix words stay separate.
}  // namespace tile

}  // namespace fttt::hw
