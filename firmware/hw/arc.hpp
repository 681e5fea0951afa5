// The management processor: its telemetry and its message queue, as addresses on its tile.
// Source: tt-kmd, blackhole.c and msgqueue.c; tt-umd, telemetry.hpp.
// Checked: ttsim, which has no harvesting tags. Not checked: silicon.
#pragma once

#include <stdint.h>

namespace fttt::hw::arc {

inline constexpr uint32_t memory = 0x1000'0000;  // The pointers below must point into it.
inline constexpr uint32_t memory_bytes = 512 * 1024;

inline constexpr uint32_t boot_status = 0x8003'0408;
inline constexpr uint32_t boot_status_mask = 7;
inline constexpr uint32_t boot_status_ready = 5;
inline constexpr uint32_t boot_status_failed = 7;  // It takes messages, but a stage of its start-up failed.

// A bit for each stage that failed. Source: tt-system-firmware, init.h, from 19.8; earlier ones have bit 0
// only.
inline constexpr uint32_t failed_stages = 0x8003'0410;
namespace stage {
inline constexpr uint32_t regulator = 1U << 0;
inline constexpr uint32_t power_cable = 1U << 1;
inline constexpr uint32_t tensix = 1U << 2;
inline constexpr uint32_t dram_firmware = 1U << 3;
inline constexpr uint32_t dram_training = 1U << 4;
}  // namespace stage

inline constexpr uint32_t telemetry_period_ms = 100;  // Source: tt-system-firmware, telemetry.c.

// Points to {version, count, count x (tag | index << 16)}; each index selects one 32-bit value.
inline constexpr uint32_t telemetry_table_pointer = 0x8003'0434;
inline constexpr uint32_t telemetry_values_pointer = 0x8003'0430;

namespace tag {
inline constexpr uint32_t board_id_high = 1;  // Bits 4 to 19 are the board's type.
inline constexpr uint32_t board_id_low = 2;
inline constexpr uint32_t clock_mhz = 14;
inline constexpr uint32_t dram_status = 22;  // Two bits a physical bank; self-test results in the high half.
inline constexpr uint32_t firmware_version = 28;  // Major, minor and patch from the top byte down.
inline constexpr uint32_t heartbeat = 32;
inline constexpr uint32_t enabled_columns = 34;  // See grid::column_mask_x. Absent means all.
inline constexpr uint32_t enabled_banks = 36;    // A bit a physical bank. Absent means all.
}  // namespace tag

inline constexpr uint32_t board_type_shift = 4;
inline constexpr uint32_t board_p100 = 0x36;
inline constexpr uint32_t board_p150a = 0x40;
inline constexpr uint32_t board_p150b = 0x41;
inline constexpr uint32_t board_p150c = 0x42;
inline constexpr uint32_t board_p100a = 0x43;
inline constexpr uint32_t board_p300b = 0x44;
inline constexpr uint32_t board_p300a = 0x45;
inline constexpr uint32_t board_p300c = 0x46;

inline constexpr uint32_t dram_training = 0;
inline constexpr uint32_t dram_trained = 1;
inline constexpr uint32_t dram_failed = 2;  // A bit: 3 is a failure too.
inline constexpr uint32_t dram_self_test_shift = 16;

// Points to {queue address, depth in the low byte}. A queue is a header, `depth` requests, `depth` replies.
inline constexpr uint32_t queue_info_pointer = 0x8003'042C;
inline constexpr uint32_t queue_header_bytes = 32;
inline constexpr uint32_t message_bytes = 32;  // A request's code, and a reply's status, is in byte 0.
// Offsets in the header. Each word counts modulo twice the depth.
inline constexpr uint32_t request_write = 0;
inline constexpr uint32_t reply_read = 4;
inline constexpr uint32_t request_read = 16;
inline constexpr uint32_t reply_write = 20;
inline constexpr uint32_t interrupt = 0x8003'0100;  // Write interrupt_queue after adding a request.
inline constexpr uint32_t interrupt_queue = 1U << 16;

namespace message {
inline constexpr uint32_t power_setting = 0x21;  // Byte 1: the number of flags given; bytes 2 and 3: flags.
inline constexpr uint32_t clock_busy = 0x52;
inline constexpr uint32_t clock_idle = 0x54;
inline constexpr uint32_t chip_active = 0xA0;
inline constexpr uint32_t chip_idle = 0xA3;
}  // namespace message

namespace power {
inline constexpr uint32_t full_clock = 1U << 0;
inline constexpr uint32_t dram_awake = 1U << 1;
inline constexpr uint32_t tensix_clocks = 1U << 2;
inline constexpr uint32_t l2cpu_clocks = 1U << 3;
inline constexpr uint32_t flag_count = 4;
inline constexpr uint32_t all = full_clock | dram_awake | tensix_clocks | l2cpu_clocks;
}  // namespace power

inline constexpr uint32_t full_clock_mhz = 1350;
inline constexpr uint32_t idle_clock_mhz = 800;

}  // namespace fttt::hw::arc
