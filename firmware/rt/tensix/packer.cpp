// TRISC2. The packer's counters pick the Dst tile (W), the face (Z) and the row (Y). Its output is one
// unbroken run, up to a PACR that is marked as the last. A new run starts as many rows after the configured
// address as the output's Y counter says. That counter is zero between calls.
#include "firmware/abi/vector.hpp"
#include "firmware/rt/tensix/common.hpp"

namespace fttt::tensix {
namespace {

// What a PACR moves on to.
enum PackMode : uint32_t { four_rows_on, two_rows_on, next_face, first_face };

constexpr uint16_t pack_modes[thread_config::pack_modes] = {
    thread_config::pack_y_step.put(4),
    thread_config::pack_y_step.put(2),
    thread_config::pack_y_clear.mask() | thread_config::pack_z_step.mask(),
    thread_config::pack_y_clear.mask() | thread_config::pack_z_clear.mask(),
};

constexpr Setting pack_settings[] = {
    {config::pack_output_zw, 0},
    {config::pack_output_base, 0},
    {config::pack_read, config::pack_read_32_bit.mask()},
    {config::pack_row_masks, 0},
    {config::pack_edge, config::pack_edge_columns.mask()},
    {config::pack_counters, config::pack_counters_rows.put(isa::face_rows)},
    {config::pack_sections, 0},
    {config::pack_extras, 0},
    {config::pack_dst_offset, 0},
};

constexpr uint32_t one_row = 0b0001, two_rows = 0b0011, four_rows = 0;

// Packs all of a face but its last PACR, and returns the rows left for that one. ttsim has no three-row form.
uint32_t pack_most_of_face(uint32_t rows) {
  for (; rows > 16; rows -= 16) {
#pragma GCC unroll 4
    for (uint32_t group = 0; group < 4; group++) issue<isa::pacr::encode(four_rows_on, four_rows)>();
  }
  for (; rows > 4; rows -= 4) issue<isa::pacr::encode(four_rows_on, four_rows)>();
  if (rows == 3) issue<isa::pacr::encode(two_rows_on, two_rows)>();
  if (rows == 4) return four_rows;
  return rows == 2 ? two_rows : one_row;
}

// All of a whole tile but its last PACR.
[[gnu::always_inline]] inline void pack_most_of_tile() {
#pragma GCC unroll 16
  for (uint32_t group = 1; group < dst_tile_rows / 4; group++) {
    if (group % (isa::face_rows / 4) == 0) {
      issue<isa::pacr::encode(next_face, four_rows)>();
    } else {
      issue<isa::pacr::encode(four_rows_on, four_rows)>();
    }
  }
}

// Dst is addressed as if it held datums of the output format.
template <Format format>
void select_format() {
  constexpr uint32_t row_bytes = isa::row_datums * (format == Format::fp32 ? 4 : 2);
  set_config<config::pack_input_xy, config::y_stride.put(row_bytes)>();
  set_config<config::pack_output_xy, config::y_stride.put(row_bytes)>();
  set_config<config::pack_input_zw, config::z_stride.put(isa::face_rows * row_bytes) |
                                        config::w_stride.put(dst_tile_rows * row_bytes)>();
  set_config<config::pack_formats, config::pack_uncompressed.mask() |
                                       config::pack_input_format.put(code(format)) |
                                       config::pack_output_format.put(code(format))>();
  set_config<config::alu, alu_word(format)>();
}

// Packs the next `groups` of four rows into each face of one half of each tile. Every face is a run of its
// own. A PACR takes the counters as it is issued, so nothing has to wait.
template <uint32_t groups>
void pack_into_tiles(uint32_t faces) {
  constexpr uint32_t at_address = isa::adc::set(isa::adc::packer, isa::adc::output_y, 0);
  constexpr uint32_t group = isa::pacr::encode(four_rows_on, four_rows);
  const auto pack_face = [](uint32_t select_place) {
    push(select_place);
    if (groups == 2) issue<group>();
    issue<group | isa::pacr::last.mask()>();
  };
  for (uint32_t select_place = at_address; faces != 0; faces -= 2, select_place += dst_tile_rows) {
    pack_face(select_place);
    pack_face(select_place + isa::face_rows);
  }
  issue<at_address>();
  issue<isa::adc::set(isa::adc::packer, isa::adc::input_y, 0)>();
}

}  // namespace

void Packer::init() {
  set_thread_config(thread_config::config_bank, 0);
  for (uint32_t mode = four_rows_on; mode <= first_face; ++mode) {
    set_thread_config(thread_config::pack_mode + mode, pack_modes[mode]);
  }
  // For the vector unit, whose loads and stores use the matrix unit's counters.
  set_thread_config(thread_config::math_src_mode + abi::vector::address_mode, 0);
  set_thread_config(thread_config::math_dst_mode + abi::vector::address_mode, 0);
  set_thread_config(thread_config::math_bias_mode + abi::vector::address_mode, 0);
  set_thread_config(thread_config::keep_banks, 0);
  push(isa::setrwc::zero_all);
  set_config(pack_settings);
  relu_ = true;  // So that the word is written.
  select_output(Format::fp32, false);
  push(isa::adc::zero_xy(isa::adc::packer));
  push(isa::adc::zero_zw(isa::adc::packer));
  push(isa::adc::set_datums(isa::adc::packer, isa::row_datums));
  finish();
}

void Packer::select_output(Format format, bool relu) {
  if (format == Format::fp32) {
    select_format<Format::fp32>();
  } else {
    select_format<Format::bf16>();
  }
  if (relu != relu_) set_config(config::accumulate, config::accumulate_relu.put(relu));
  format_ = format;
  relu_ = relu;
}

void Packer::pack(uint32_t half, const DenseTiles& tiles, Format format, bool relu) {
  if (format != format_ || relu != relu_) select_output(format, relu);
  set_config_inline(config::pack_address, isa::line_before(tiles.address));

  const uint32_t first_tile = half * tiles_per_half, last_tile = first_tile + tiles.count - 1;
  for (uint32_t tile = first_tile; tile <= last_tile; ++tile) {
    push(isa::adc::set(isa::adc::packer, isa::adc::input_w, tile));
    uint32_t last_rows = four_rows;
    if (tiles.stored_rows == whole_tile_rows) {
      pack_most_of_tile();
    } else {
      push(isa::pacr::encode(next_face, pack_most_of_face(tiles.stored_rows)));
      last_rows = pack_most_of_face(tiles.stored_rows);
    }
    push(isa::pacr::encode(first_face, last_rows) | isa::pacr::last.put(tile == last_tile));
  }
}

void Packer::pack_faces(uint32_t half, const Faces& faces, Format format) {
  if (format != format_ || relu_) select_output(format, false);
  set_config_inline(config::pack_address, isa::line_before(faces.address));
  issue<isa::adc::set(isa::adc::packer, isa::adc::input_w, 0)>();
  const uint32_t dst_rows = faces.dst_rows;
  uint32_t select_row =
      isa::adc::set(isa::adc::packer, isa::adc::input_y, half * dst_half_rows + faces.first_row);
  if (faces.in_tiles) {
    push(select_row);
    return dst_rows == 4 ? pack_into_tiles<1>(faces.count) : pack_into_tiles<2>(faces.count);
  }
  const bool by_faces = faces.l1_rows != dst_rows;
  const uint32_t rows = by_faces ? faces.l1_rows : faces.count * faces.l1_rows;
  for (uint32_t left = by_faces ? faces.count : 1; left != 0; select_row += dst_rows) {
    push(select_row);
    issue<isa::nop>();
    push(isa::pacr::encode(first_face, pack_most_of_face(rows)) | isa::pacr::last.put(--left == 0));
  }
}

void Packer::finish() { FT_GUARD(drain()); }

}  // namespace fttt::tensix
