// The Tensix configuration words that libfttt uses, and their fields. Fields not named here stay zero.
// Source: ttsim, data/bh/tensix_regs.json; tt-isa-documentation, UNPACR_Regular.md, PACR.md and RWCs.md.
// Checked: ttsim. Not checked: silicon.
#pragma once

#include <stdint.h>

#include "firmware/hw/tensix_isa.hpp"

namespace fttt::hw::tensix {

// Unpackers and the packer count L1 in lines, and skip one line where a tile's header used to be.
inline constexpr uint32_t line_bytes = 16;
constexpr uint32_t line_before(uint32_t address) { return address / line_bytes - 1; }

// Shared by the three threads, and written by WRCFG.
namespace config {
inline constexpr uint32_t words = 224;

inline constexpr uint32_t format_overrides = 0;
inline constexpr uint32_t alu = 1;
inline constexpr Bits alu_pack_format{25, 4};
inline constexpr Bits alu_dst_fp32{29};
inline constexpr uint32_t accumulate = 2;
inline constexpr Bits accumulate_relu{2};                    // Turns negative values into +0.
inline constexpr uint32_t scratch = 209, scratch_words = 3;  // For CFGSHIFTMASK.
inline constexpr uint32_t dst_access = 220;

// A word of strides, in bytes, holds X and Y, or Z and W.
inline constexpr Bits y_stride{16, 16}, z_stride{0, 16}, w_stride{16, 16};

inline constexpr uint32_t pack_input_xy = 12, pack_input_zw = 13;
inline constexpr uint32_t pack_output_xy = 14, pack_output_zw = 15, pack_output_base = 17;
inline constexpr uint32_t pack_read = 18;
inline constexpr Bits pack_read_32_bit{0};
inline constexpr uint32_t pack_row_masks = 20;
inline constexpr uint32_t pack_edge = 24;
inline constexpr Bits pack_edge_columns{0, 16};
inline constexpr uint32_t pack_counters = 28;
inline constexpr Bits pack_counters_rows{8, 8};
inline constexpr uint32_t pack_sections = 68;
inline constexpr uint32_t pack_address = 69;
inline constexpr uint32_t pack_formats = 70;
inline constexpr Bits pack_uncompressed{0}, pack_output_format{4, 4}, pack_input_format{8, 4};
inline constexpr uint32_t pack_extras = 71;
inline constexpr uint32_t pack_dst_offset = 180;

// Indexed by unpacker.
inline constexpr uint32_t unpack_tile[2] = {64, 112};
inline constexpr Bits unpack_input_format{0, 4}, unpack_tile_uncompressed{4};
inline constexpr Bits unpack_tile_x{16, 16};  // Unpacker 0 takes it from unpack0_tile_x.
inline constexpr uint32_t unpack_shape[2] = {65, 113};
inline constexpr Bits unpack_shape_y{0, 8}, unpack_shape_z{16, 8};
inline constexpr uint32_t unpack_mode[2] = {72, 120};
inline constexpr Bits unpack_output_format{0, 4}, unpack_throttle{4, 2};
inline constexpr Bits unpack_transpose{8};  // Of each face, on its way to SrcA.
inline constexpr uint32_t unpack_full_speed = 2;
inline constexpr uint32_t unpack_context[2] = {73, 121};
inline constexpr Bits unpack_uncompressed{0}, unpack_to_dst{4};
inline constexpr uint32_t unpack_address[2] = {76, 124};
inline constexpr uint32_t unpack_output_zw[2] = {57, 59};

inline constexpr uint32_t unpack0_output_control = 50;
inline constexpr Bits unpack0_output_uses_counters{8};
inline constexpr uint32_t unpack0_output_xy = 56;
inline constexpr uint32_t unpack0_output_base = 84;  // In datums.
inline constexpr uint32_t unpack0_row_zero = 64;     // The output address of the first row of SrcA or Dst.
inline constexpr uint32_t unpack0_tile_x = 86;
inline constexpr uint32_t unpack0_offset = 92;
inline constexpr Bits first_context{0, 16};  // Of the three words above.
}  // namespace config

// Each thread's own, written by SETC16.
namespace thread_config {
inline constexpr uint32_t config_bank = 0;
inline constexpr uint32_t math_dst_offset = 1;
inline constexpr uint32_t src_a_format_from_config = 2, src_b_format_from_config = 3;
inline constexpr uint32_t src_a_set = 5;
inline constexpr Bits src_a_row_from_address{2};  // Set to unpack to SrcA or SrcB, clear to unpack to Dst.
inline constexpr uint32_t keep_banks = 7;  // A bit for SrcA and one for SrcB: a release only changes banks.
inline constexpr uint32_t unpack_context = 41;

// How an address mode moves one counter. With `from_mark` it steps a remembered value, and goes there.
struct Stepping {
  Bits step, from_mark, clear;
};

// MVMUL has eight address modes, each of three words.
inline constexpr uint32_t math_modes = 8;
inline constexpr uint32_t math_src_mode = 12, math_dst_mode = 28, math_bias_mode = 47;
inline constexpr Stepping src_a{{0, 6}, {6}, {7}}, src_b{{8, 6}, {14}, {15}}, dst{{0, 10}, {10}, {11}};
inline constexpr Bits phase_step{13, 2}, phase_clear{15};

// PACR has four, of one word.
inline constexpr uint32_t pack_modes = 4, pack_mode = 37;
inline constexpr Bits pack_y_step{0, 4}, pack_y_clear{5}, pack_z_step{12}, pack_z_clear{13};
}  // namespace thread_config

}  // namespace fttt::hw::tensix
