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
// A TRISC's load gives the value of one of the Tensix semaphores, and its store moves it by one
// (SyncUnit.md).
inline constexpr uint32_t semaphores = 0xFFE8'0020, semaphore_count = 8;
inline constexpr uint32_t semaphore_up = 0, semaphore_down = 1, semaphore_limit = 15;
inline constexpr uint32_t tensix_config = 0xFFEF'0000;

// The debug bus shows one word of the tile's inner signals. Source: ttsim, tile.cpp.
inline constexpr uint32_t debug_select = 0xFFB1'2054, debug_data = 0xFFB1'205C;
// Who has the two banks of SrcA, and of SrcB: the word to select, and the numbers of its bits.
struct SrcSignals {
  uint32_t select;
  uint32_t full[2];       // By bank: it belongs to the matrix unit.
  uint32_t matrix_bank;   // The bank that the matrix unit reads next.
  uint32_t filling_bank;  // The bank that the unpacker fills next.
};
inline constexpr SrcSignals src_signals[2] = {{0x2406'0009, {27, 26}, 28, 30}, {0x2606'0009, {9, 10}, 4, 6}};

// The management processor writes a counter to this word of every core's L1, at each power message and each
// change of throttling. An odd value asks for slower multiplication, to stay within the board's power limit.
// Source: tt-system-firmware, throttler.c.
inline constexpr uint32_t throttle_word = 0x10;
inline constexpr uint32_t throttle_area_end = 0x20;  // tt-metal keeps this much free for it.

inline constexpr uint32_t csr_config = 0x7C0;
inline constexpr uint32_t csr_no_fusion = 1U << 18;  // Adjacent in-stream Tensix words stay separate.
}  // namespace tile

}  // namespace fttt::hw
