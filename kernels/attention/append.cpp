// Writes new keys and values into a cache, face by face. Nothing is read back.
#include "kernels/transfer/extents.hpp"

namespace fttt::kernel {

bool append(rt::MoverRole& role, const abi::Step& step) {
  constexpr uint32_t face_rows = 16, row_bytes = 32, face_bytes = face_rows * row_bytes,
                     tile_bytes = 4 * face_bytes;
  rt::Rings& rings = role.walker.rings();
  const abi::AppendStep& append = step.append;
  const abi::CacheRecord cache = append.cache;
  const abi::TensorPlace& place = role.walker.tensor(append.tensor);
  const uint32_t first_row = role.walker.evaluate(append.row), head = role.walker.evaluate(append.head);
  // From a face to the one on its right, and to the one below it. A key's tiles have these two swapped.
  const uint32_t across = append.is_value != 0 ? face_bytes : 2 * face_bytes, down = 3 * face_bytes - across;
  const uint32_t buffer_face_bytes = append.buffer_rows * row_bytes;
  if (!rings.await_value(step.source)) return false;

  const rt::Traced range{role.hart, abi::Event::write_result, append.rows};
  const uint32_t limit =
      first_row + append.rows < append.row_limit ? first_row + append.rows : append.row_limit;
  for (uint32_t row = first_row, rows = 0; row < limit; row += rows) {
    const uint32_t length = rt::scalar(cache.lengths + row), slot = rt::scalar(cache.slots + row);
    rows = 1;
    if (length == 0) continue;
    const uint32_t position = length - 1;
    // Rows that follow each other in one face of the cache go together.
    while (row + rows < limit && (position + rows) % face_rows != 0 &&
           rt::scalar(cache.lengths + row + rows) == length + rows &&
           rt::scalar(cache.slots + row + rows) == slot)
      rows++;
    const uint32_t tile = cache.first_tile(cache.first_span(slot, head)) +
                          position / abi::page_positions * cache.page_tiles() +
                          append.is_value * cache.head_tiles;
    const Extent extent = locate(place, role.noc.index(), tile, cache.head_tiles);
    uint32_t near = rings.current(step.source) + (row - first_row) * row_bytes;
    uint32_t far = extent.address + position / face_rows % 2 * down + position % face_rows * row_bytes;
    uint32_t stride = across;
    role.noc.begin_pieces(true, extent.xy, rows * row_bytes);
    role.noc.send_pieces(true, 2 * cache.head_tiles, [&](uint32_t& from, uint32_t& to) {
      from = near;
      to = far;
      near += buffer_face_bytes;
      far += stride;
      stride = tile_bytes - stride;
    });
  }
  return true;
}

}  // namespace fttt::kernel
