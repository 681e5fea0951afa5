// TRISC2. The packer's counters pick the Dst tile (W), the face (Z) and the row (Y). Its output is one
// unbroken run, so all the tiles of a call share one address.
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
    {config::pack_output_xy, 0},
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
  for (; rows > 4; rows -= 4) issue<isa::pacr::encode(four_rows_on, four_rows)>();
  if (rows == 3) issue<isa::pacr::encode(two_rows_on, two_rows)>();
  if (rows == 4) return four_rows;
  return rows == 2 ? two_rows : one_row;
}

}  // namespace

void Packer::init() {
  set_thread_config(thread_config::config_bank, 0);
  for (uint32_t mode = four_rows_on; mode <= first_face; ++mode) {
    set_thread_config(thread_config::pack_mode + mode, pack_modes[mode]);
  }
  set_config(pack_settings);
  select_output(Format::fp32, false);
  push(isa::adc::zero_xy(isa::adc::packer));
  push(isa::adc::zero_zw(isa::adc::packer));
  push(isa::adc::set_datums(isa::adc::packer, isa::row_datums));
  finish();
}

void Packer::select_output(Format format, bool relu) {
  // Dst is addressed as if it held datums of the output format.
  const uint32_t row_bytes = isa::row_datums * (format == Format::fp32 ? 4 : 2);
  set_config(config::pack_input_xy, config::y_stride.put(row_bytes));
  set_config(config::pack_input_zw, config::z_stride.put(isa::face_rows * row_bytes) |
                                        config::w_stride.put(dst_tile_rows * row_bytes));
  set_config(config::pack_formats, config::pack_uncompressed.mask() |
                                       config::pack_input_format.put(code(format)) |
                                       config::pack_output_format.put(code(format)));
  set_config(config::alu, alu_word(format));
  set_config(config::accumulate, config::accumulate_relu.put(relu));
  format_ = format;
  relu_ = relu;
}

void Packer::pack(uint32_t half, const DenseTiles& tiles, Format format, bool relu) {
  if (format != format_ || relu != relu_) select_output(format, relu);
  set_config_inline(config::pack_address, isa::line_before(tiles.address));

  const bool whole = tiles.stored_rows == whole_tile_rows;
  const uint32_t faces = whole ? faces_per_tile : 2;
  const uint32_t rows = whole ? isa::face_rows : tiles.stored_rows;
  const uint32_t first_tile = half * tiles_per_half, last_tile = first_tile + tiles.count - 1;
  for (uint32_t tile = first_tile; tile <= last_tile; ++tile) {
    push(isa::adc::set(isa::adc::packer, isa::adc::input_w, tile));
    for (uint32_t face = 1; face < faces; ++face) push(isa::pacr::encode(next_face, pack_most_of_face(rows)));
    push(isa::pacr::encode(first_face, pack_most_of_face(rows)) | isa::pacr::last.put(tile == last_tile));
  }
}

void Packer::pack_faces(uint32_t half, const Faces& faces, Format format) {
  if (format != format_ || relu_) select_output(format, false);
  set_config(config::pack_address, isa::line_before(faces.address));
  push(isa::adc::set(isa::adc::packer, isa::adc::input_w, 0));
  const bool scatters = faces.second_gap != 0, by_faces = scatters || faces.l1_rows != faces.dst_rows;
  const uint32_t rows = by_faces ? faces.l1_rows : faces.count * faces.l1_rows, dst_rows = faces.dst_rows;
  const uint32_t row_bytes = isa::row_datums * (format == Format::fp32 ? 4 : 2);
  const uint32_t both_strides = (2 * rows + faces.gap + faces.second_gap) * row_bytes;
  uint32_t row = half * dst_half_rows + faces.first_row, address = faces.address,
           stride = (rows + faces.gap) * row_bytes;
  for (uint32_t left = by_faces ? faces.count : 1;; row += dst_rows) {
    push(isa::adc::set(isa::adc::packer, isa::adc::input_y, row));
    issue<isa::nop>();
    push(isa::pacr::encode(first_face, pack_most_of_face(rows)) |
         isa::pacr::last.put(--left == 0 || scatters));
    if (left == 0) return;
    if (!scatters) continue;
    address += stride;
    stride = both_strides - stride;
    set_config_inline<isa::stallwait::packer>(config::pack_address, isa::line_before(address));
  }
}

void Packer::finish() { FT_GUARD(drain()); }

}  // namespace fttt::tensix
