// TRISC0. Weights go through unpacker 0 to SrcA, and activations through unpacker 1 to SrcB.
//
// An UNPACR takes its L1 address and its counters as it is issued, so they may change behind it with no
// stall (the vendor's matmul does the same). The rest of the configuration must wait for the unpacker.
#include "firmware/rt/tensix/common.hpp"

namespace fttt::tensix {
namespace {

constexpr uint32_t weights = 0, activations = 1;  // The unpackers.
constexpr uint32_t both_unpackers = isa::adc::unpacker0 | isa::adc::unpacker1;

// The scratch words hold the distances, in lines, by which the two addresses move.
enum Distance : uint32_t { next_column, next_k_tile, next_activations };

constexpr uint32_t move_on(uint32_t unpacker, Distance distance) {
  return isa::cfgshiftmask::add(config::unpack_address[unpacker], distance);
}
constexpr uint32_t fill_bank(uint32_t unpacker) {
  return isa::unpacr::encode(unpacker) | isa::unpacr::hand_over.mask();
}

// The replay buffer. A K step unpacks the first column's tile, which the matrix unit waits for longest, then
// plays one run for A and one for the rest of B. No UNPACR directly follows the move of its own address,
// which takes two cycles.
// clang-format off
constexpr uint32_t feed_program[] = {
    // A short tile of A. Zeros in the rows that it lacks spare the matrix unit work on stale values.
    isa::unpacr::zero_bank(activations),
    isa::unpacr::encode(activations) | isa::unpacr::output_z_step.put(1),
    move_on(activations, next_activations), isa::nop,
    // Its second face, or a whole tile.
    fill_bank(activations), move_on(activations, next_activations), isa::adc::zero_zw(isa::adc::unpacker1),
    // Three more columns of B. Fewer start further in.
    move_on(weights, next_column), isa::nop, fill_bank(weights),
    move_on(weights, next_column), isa::nop, fill_bank(weights),
    move_on(weights, next_column), isa::nop, fill_bank(weights),
    move_on(weights, next_k_tile), isa::nop,
};
// clang-format on
constexpr uint32_t feed_slots = sizeof feed_program / sizeof feed_program[0];
constexpr uint32_t zeroing_slot = 0, first_face_slot = 1, whole_tile_slot = 4, columns_slot = 7;
constexpr uint32_t slots_per_column = 3;

constexpr uint32_t tile_shape = config::unpack_shape_y.put(1) | config::unpack_shape_z.put(faces_per_tile);
constexpr uint32_t fp32_row_bytes = isa::row_datums * 4, bf16_row_bytes = isa::row_datums * 2;

constexpr uint32_t tile_word(Format format) {
  return config::unpack_input_format.put(code(format)) | config::unpack_tile_uncompressed.mask() |
         config::unpack_tile_x.put(face_datums);
}
constexpr uint32_t mode_word(Format format) {
  return config::unpack_output_format.put(code(format)) |
         config::unpack_throttle.put(config::unpack_full_speed);
}

constexpr Setting unpack_settings[] = {
    {config::unpack_shape[weights], tile_shape},
    {config::unpack0_tile_x, face_datums},
    {config::unpack0_offset, 0},
    {config::unpack0_output_base, config::unpack0_row_zero},
    {config::unpack0_output_control, config::unpack0_output_uses_counters.mask()},
    {config::unpack0_output_xy, config::y_stride.put(fp32_row_bytes)},
    {config::unpack_output_zw[weights], config::z_stride.put(isa::face_rows* fp32_row_bytes)},
    {config::unpack_tile[activations], tile_word(Format::bf16)},
    {config::unpack_shape[activations], tile_shape},
    {config::unpack_mode[activations], mode_word(Format::bf16)},
    {config::unpack_context[activations], config::unpack_uncompressed.mask()},
    {config::unpack_output_zw[activations], config::z_stride.put(isa::face_rows* bf16_row_bytes)},
};

constexpr uint32_t weight_tile_bytes(Format format) {
  constexpr uint32_t datums = faces_per_tile * face_datums, exponents = datums / isa::row_datums;
  if (format == Format::bf16) return 2 * datums;
  return exponents + (format == Format::bfp8 ? datums : datums / 2);
}

}  // namespace

void Unpacker::init() {
  set_thread_config(thread_config::config_bank, 0);
  set_thread_config(thread_config::unpack_context, 0);
  set_config(unpack_settings);
  push(isa::adc::zero_xy(both_unpackers));
  push(isa::adc::zero_zw(both_unpackers));
  push(isa::replay::record(0, feed_slots));
  for (const uint32_t word : feed_program) push(word);
  select_format(Format::bf16);
  shape_.columns = 0;
  finish();
}

// fp32 goes to Dst, and the other formats to SrcA.
void Unpacker::select_format(Format format, bool transposed) {
  const bool to_dst = format == Format::fp32;
  FT_GUARD(hold_config_for<isa::stallwait::unpacker0 | isa::stallwait::unpacker1>());
  set_thread_config(thread_config::src_a_set, thread_config::src_a_row_from_address.put(!to_dst));
  set_config(config::unpack_tile[weights], tile_word(format));
  set_config(config::unpack_mode[weights], mode_word(format) | config::unpack_transpose.put(transposed));
  set_config(config::unpack_context[weights],
             config::unpack_uncompressed.mask() | config::unpack_to_dst.put(to_dst));
  push(isa::adc::zero_xy(isa::adc::unpacker0));
  push(isa::adc::zero_zw(isa::adc::unpacker0));
  push(isa::adc::set_datums(isa::adc::unpacker0, faces_per_tile * face_datums));
  format_ = format;
  transposed_ = transposed;
}

void Unpacker::select_shape(const Product& product) {
  const uint32_t stride_lines = product.b_stride_bytes / isa::line_bytes;
  const uint32_t tile_lines = weight_tile_bytes(product.b_format) / isa::line_bytes;
  set_config(config::scratch + next_column, stride_lines);
  set_config(config::scratch + next_k_tile,
             product.b_by_rows ? stride_lines : tile_lines - (product.columns - 1) * stride_lines);
  const uint32_t first_column_slot = columns_slot + (tiles_per_half - product.columns) * slots_per_column;
  play_weights_ = isa::replay::play(first_column_slot, feed_slots - first_column_slot);

  // In rows of 16 datums: what one UNPACR reads, and how far the address then moves.
  uint32_t read_rows = product.a_stored_rows, passed_rows = product.a_stored_rows;
  uint32_t first_slot = product.a_stored_rows < product.rows ? zeroing_slot : first_face_slot;
  if (product.a_stored_rows == whole_tile_rows) {
    read_rows = product.rows == whole_tile_rows ? dst_tile_rows : dst_tile_rows / 2;
    passed_rows = dst_tile_rows;
    first_slot = whole_tile_slot;
  }
  set_config(config::scratch + next_activations, passed_rows * bf16_row_bytes / isa::line_bytes);
  push(isa::adc::set_datums(isa::adc::unpacker1, read_rows * isa::row_datums));
  play_activations_ = isa::replay::play(first_slot, columns_slot - first_slot);

  shape_ = {product.a_stored_rows, product.b_stride_bytes, product.columns, product.rows, product.b_by_rows};
}

void Unpacker::feed(const Product& product) {
  if (product.b_format != format_ || product.b_transposed != transposed_) {
    select_format(product.b_format, product.b_transposed);
    shape_.columns = 0;
  }
  if (product.b_by_rows != shape_.b_by_rows || product.columns != shape_.columns ||
      product.rows != shape_.rows || product.a_stored_rows != shape_.a_stored_rows ||
      product.b_stride_bytes != shape_.b_stride_bytes) {
    select_shape(product);
  }
  const uint32_t a_line = isa::line_before(product.a_address), b_line = isa::line_before(product.b_address);
  const uint32_t play_activations = play_activations_, play_weights = play_weights_;
  uint32_t k_tiles = product.k_tiles;
  set_config_inline(config::unpack_address[activations], a_line);
  set_config_inline(config::unpack_address[weights], b_line);
  do {
    issue<fill_bank(weights)>();
    push(play_activations);
    push(play_weights);
  } while (--k_tiles != 0);
}

void Unpacker::copy_to_dst(uint32_t half, const DenseTiles& tiles, uint32_t rows, bool broadcast) {
  if (format_ != Format::fp32) select_format(Format::fp32);
  const bool whole = tiles.stored_rows == whole_tile_rows;
  const uint32_t face_bytes = (whole ? isa::face_rows : tiles.stored_rows) * fp32_row_bytes;
  const uint32_t tile_bytes = 2 * tiles.stored_rows * fp32_row_bytes;
  const uint32_t faces = rows > isa::face_rows ? faces_per_tile : 2;

  for (uint32_t tile = 0; tile < tiles.count; ++tile) {
    for (uint32_t face = 0; face < faces; ++face) {
      const uint32_t face_rows = face < 2 ? at_most(rows, isa::face_rows) : rows - isa::face_rows;
      const uint32_t dst_face = (half * tiles_per_half + tile) * faces_per_tile + face;
      const uint32_t source = tiles.address + tile * tile_bytes + (broadcast ? face % 2 : face) * face_bytes;
      push(isa::adc::set(isa::adc::unpacker0, isa::adc::output_z, dst_face));
      push(isa::adc::set(isa::adc::unpacker0, isa::adc::output_y, 0));
      push(isa::adc::set_datums(isa::adc::unpacker0, (broadcast ? 1 : face_rows) * isa::row_datums));
      set_config(config::unpack_address[weights], isa::line_before(source));
      for (uint32_t copies = broadcast ? face_rows : 1; copies != 0; --copies) {
        issue<isa::unpacr::encode(weights) | isa::unpacr::output_y_step.put(1)>();
      }
    }
  }
}

void Unpacker::load_dst(uint32_t half, const DenseTiles& tiles, uint32_t rows) {
  if (rows == whole_tile_rows && tiles.stored_rows == whole_tile_rows)
    return load_faces(half, {tiles.address, tiles.count, dst_tile_rows, 0, dst_tile_rows, false}, 0);
  copy_to_dst(half, tiles, at_most(rows, tiles.stored_rows), false);
}

void Unpacker::broadcast_dst(uint32_t half, const DenseTiles& tiles, uint32_t rows) {
  copy_to_dst(half, tiles, rows, true);
}

// The X counter reaches 64 rows from the address.
void Unpacker::load_faces(uint32_t half, const Faces& faces, uint32_t copies) {
  constexpr uint32_t window_rows = 64, group_rows = 4;
  if (format_ != Format::fp32) select_format(Format::fp32);
  const uint32_t dst_rows = faces.dst_rows;
  uint32_t select_row =
      isa::adc::set(isa::adc::unpacker0, isa::adc::output_y, half * dst_half_rows + faces.first_row);
  issue<isa::adc::set(isa::adc::unpacker0, isa::adc::output_z, 0)>();
  set_config_inline(config::unpack_address[weights], isa::line_before(faces.address));
  if (faces.in_tiles) {
    // The input's Z counter counts whole faces.
    push(isa::adc::set_datums(isa::adc::unpacker0, dst_rows * isa::row_datums));
    for (uint32_t left = faces.count; left != 0; left -= 2, select_row += 2 * dst_rows) {
      push(select_row);
      issue<isa::unpacr::encode(weights) | isa::unpacr::input_z_step.put(1)>();
      push(select_row + dst_rows);
      issue<isa::unpacr::encode(weights) | isa::unpacr::input_z_step.put(faces_per_tile - 1)>();
    }
  } else if (faces.l1_rows == dst_rows) {
    constexpr uint32_t window_faces = window_rows / isa::face_rows;
    uint32_t left = (faces.count * dst_rows + group_rows - 1) / group_rows * group_rows;
    issue<isa::adc::set_datums(isa::adc::unpacker0, window_rows * isa::row_datums)>();
    for (uint32_t face = window_faces; left != 0; face += window_faces, select_row += window_rows) {
      if (left < window_rows) push(isa::adc::set_datums(isa::adc::unpacker0, left * isa::row_datums));
      push(select_row);
      issue<isa::unpacr::encode(weights)>();
      push(isa::adc::set(isa::adc::unpacker0, isa::adc::input_z, face));
      left -= at_most(left, window_rows);
    }
  } else {
    // A scratch word moves the address. feed() sets that again, as its format is another.
    constexpr uint32_t unpack_row = isa::unpacr::encode(weights) | isa::unpacr::output_y_step.put(1);
    set_config_inline(config::scratch + next_column, faces.l1_rows * fp32_row_bytes / isa::line_bytes);
    push(isa::adc::set_datums(isa::adc::unpacker0, (copies != 0 ? 1 : dst_rows) * isa::row_datums));
    for (uint32_t left = faces.count; left != 0; left--, select_row += dst_rows) {
      push(select_row);
      if (copies == 0) issue<unpack_row>();
      for (uint32_t row = 0; row != copies; row += group_rows) {
#pragma GCC unroll 4
        for (uint32_t copy = 0; copy < group_rows; copy++) issue<unpack_row>();
      }
      issue<move_on(weights, next_column)>();
      issue<isa::nop>();
    }
  }
  issue<isa::adc::set(isa::adc::unpacker0, isa::adc::input_z, 0)>();
}

void Unpacker::finish() { FT_GUARD(drain()); }

}  // namespace fttt::tensix
