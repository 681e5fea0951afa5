// Steps that move a few rows between a dense tensor and a buffer, face by face.
#include "kernels/transfer/extents.hpp"

namespace fttt::kernel {
namespace {

constexpr uint32_t side = 32, face_side = 16;

uint32_t least(uint32_t left, uint32_t right) { return left < right ? left : right; }

void move_rows(rt::MoverRole& role, rt::Noc& noc, const abi::RowsStep& step, uint32_t value, bool writes) {
  const abi::TensorPlace& place = role.walker.tensor(step.tensor);
  const uint32_t row = role.walker.evaluate(step.row);
  if (row >= step.tensor_rows) return;
  const uint32_t rows = least(step.rows, step.tensor_rows - row);
  const uint32_t piece_bytes = rows * step.row_bytes;
  const uint32_t face_bytes = least(step.tensor_rows, face_side) * step.row_bytes,
                 tile_bytes = place.tile_bytes;
  const uint32_t buffer_face_bytes = step.buffer_rows * step.row_bytes;
  // Whole faces that follow each other on both sides go two or more at a time.
  const bool has_whole_faces =
      piece_bytes == face_bytes && piece_bytes == buffer_face_bytes && step.runs == 1;
  const bool is_one_run = has_whole_faces && 2 * piece_bytes == tile_bytes;
  const uint32_t in_tile = row % side / face_side * 2 * face_bytes + row % face_side * step.row_bytes;
  const uint32_t first_tile = row / side * step.tensor_tile_columns;
  const uint32_t run_faces = step.faces, row_bytes = step.row_bytes;

  uint32_t face = role.walker.evaluate(step.face);
  const uint32_t limit = least(face + step.runs * run_faces, 2 * step.tensor_tile_columns);
  const uint32_t together = has_whole_faces && (face | limit) % 2 == 0 ? 2 : 1;
  uint32_t run_start = value + step.buffer_bytes, near = run_start, left = run_faces;
  while (face < limit) {
    const Extent extent = locate(place, noc.index(), first_tile + face / 2, (limit + 1) / 2 - face / 2);
    const uint32_t faces = least(2 * extent.tiles - face % 2, limit - face);
    uint32_t far = extent.address + in_tile + face % 2 * face_bytes;
    if (is_one_run) {
      if (writes) {
        noc.write(near, extent.xy, far, faces * piece_bytes);
      } else {
        noc.read(extent.xy, far, near, faces * piece_bytes);
      }
      near += faces * piece_bytes;
    } else {
      uint32_t stride = together == 2 ? tile_bytes : face % 2 == 0 ? face_bytes : tile_bytes - face_bytes;
      const uint32_t both_strides = together * tile_bytes, near_stride = together * buffer_face_bytes;
      noc.begin_pieces(writes, extent.xy, together * piece_bytes);
      noc.send_pieces(writes, faces / together, [&](uint32_t& from, uint32_t& to) {
        from = writes ? near : far;
        to = writes ? far : near;
        near += near_stride;
        far += stride;
        stride = both_strides - stride;
        if (--left != 0) return;
        left = run_faces;
        near = run_start += row_bytes;
      });
    }
    face += faces;
  }
}

}  // namespace

// Both ends of a read from DRAM must agree modulo 64, so this is for FP32 only.
bool load_rows(rt::MoverRole& role, const abi::Step& step) {
  rt::Rings& rings = role.walker.rings();
  if (!rings.await_room(step.target)) return false;
  const rt::Traced range{role.hart, abi::Event::read_operand, step.rows.faces};
  move_rows(role, role.reader_for(step), step.rows, rings.next(step.target), false);
  if (step.commits == 0 && step.reads_on_noc0 == 0) return true;
  FT_GUARD(role.reader_for(step).await_reads());
  if (step.commits != 0) rings.mark_filled(step.target);
  return true;
}

bool store_rows(rt::MoverRole& role, const abi::Step& step) {
  rt::Rings& rings = role.walker.rings();
  if (!rings.await_value(step.source)) return false;
  const rt::Traced range{role.hart, abi::Event::write_result, step.rows.faces};
  move_rows(role, role.noc, step.rows, rings.current(step.source), true);
  return true;
}

}  // namespace fttt::kernel
