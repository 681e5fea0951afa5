// A tile's interface to one of the two NoCs.
// Source: tt-isa-documentation, BlackholeA0/NoC (MemoryMap.md, Counters.md, Atomics.md).
// Checked: ttsim. Not checked: silicon.
#pragma once

#include <stdint.h>

namespace fttt::hw::niu {

constexpr uint32_t base(uint32_t noc) { return 0xFFB2'0000 + noc * 0x1'0000; }
constexpr uint32_t pack_xy(uint32_t x, uint32_t y) { return x | y << 6; }
constexpr uint32_t pack_rectangle(uint32_t start_xy, uint32_t end_xy) { return start_xy << 12 | end_xy; }

inline constexpr uint32_t initiator_count = 4;
inline constexpr uint32_t initiator_stride = 0x800;
inline constexpr uint32_t max_request_bytes = 16384;
inline constexpr uint32_t l1_alignment = 16;         // Both ends of a transfer agree modulo this,
inline constexpr uint32_t dram_read_alignment = 64;  // or modulo this when reading DRAM or host memory.

// Offsets in an initiator. Data moves from "target" to "return", in reads and writes alike.
inline constexpr uint32_t target_low = 0x00;
inline constexpr uint32_t target_high = 0x04;
inline constexpr uint32_t target_xy = 0x08;
inline constexpr uint32_t return_low = 0x0C;
inline constexpr uint32_t return_high = 0x10;
inline constexpr uint32_t return_xy = 0x14;
inline constexpr uint32_t packet_tag = 0x18;
inline constexpr uint32_t control = 0x1C;
inline constexpr uint32_t length = 0x20;
inline constexpr uint32_t atomic_operand = 0x28;
inline constexpr uint32_t multicast_exclusion = 0x2C;
inline constexpr uint32_t send = 0x40;  // Write 1 to send; reads 0 once the initiator is free.

// Offsets in the NIU.
inline constexpr uint32_t physical_node_id = 0x44;
inline constexpr uint32_t config = 0x100;
inline constexpr uint32_t config_translation_on = 1U << 14;
inline constexpr uint32_t translated_node_id = 0x148;  // The low 12 bits.
inline constexpr uint32_t atomic_replies = 0x200;
inline constexpr uint32_t write_acks = 0x204;  // A multicast adds one for each receiver.
inline constexpr uint32_t read_replies = 0x208;

// Requests under way, in 8 bits, for each transaction id that a packet's tag can carry.
constexpr uint32_t outstanding(uint32_t transaction) { return 0x240 + 4 * transaction; }
inline constexpr uint32_t transaction_count = 16;
inline constexpr uint32_t transaction_shift = 10;  // In packet_tag.

namespace ctrl {
inline constexpr uint32_t kind_mask = 3;
inline constexpr uint32_t read = 0;
inline constexpr uint32_t atomic = 1;
inline constexpr uint32_t write = 2;
inline constexpr uint32_t inline_data = 1U << 3;
inline constexpr uint32_t reply_wanted = 1U << 4;
inline constexpr uint32_t multicast = 1U << 5;
inline constexpr uint32_t linked = 1U << 6;
inline constexpr uint32_t static_vc = 1U << 7;
inline constexpr uint32_t reserve_path = 1U << 8;
inline constexpr uint32_t vc_shift = 13;  // Channels 0 to 3 carry unicasts, 4 and 5 multicasts.
inline constexpr uint32_t y_major = 1U << 16;
inline constexpr uint32_t include_sender = 1U << 17;
}  // namespace ctrl

// In the length register: add the operand to the first word of a 16-byte line, and return the old value.
inline constexpr uint32_t atomic_add = 0x107C;

}  // namespace fttt::hw::niu
