#include "loader/artifact/upload.hpp"

#include <algorithm>
#include <cstring>

#include "runtime/base/arithmetic.hpp"

namespace fttt::fttw {
namespace {

constexpr uint32_t default_chunk_bytes = 64 * 1024;

Result<void> send(const Destination& to, uint64_t offset, std::span<const std::byte> data) {
  if (to.noc.write == nullptr) return fail(Errc::invalid, "the accessor's write callback is NULL");
  const std::string earlier_cause = ft_tt_last_error();
  const int status =
      to.noc.write(to.noc.user, to.tile.x, to.tile.y, to.address + offset, data.data(), data.size());
  if (status == FT_TT_OK) return {};

  // A device's accessor leaves its own message, which is worth keeping; a caller's accessor cannot.
  const std::string_view cause = ft_tt_last_error();
  return fail(Errc{status}, "writing {} bytes at {:#x} on ({}, {}) failed with status {}{}{}", data.size(),
              to.address + offset, to.tile.x, to.tile.y, status, cause == earlier_cause ? "" : ": ",
              cause == earlier_cause ? "" : cause);
}

}  // namespace

Result<std::span<const std::byte>> checked_payload(const ft_tt_fttw& file, const Entry& entry) {
  if (file.base == nullptr) return fail(Errc::invalid, "the artifact is not open");
  if (!fits_within(entry.data_offset, entry.byte_count, file.bytes)) {
    return fail(Errc::invalid, "the entry's {} bytes at {} lie outside this artifact of {} bytes",
                entry.byte_count, entry.data_offset, file.bytes);
  }
  return std::as_bytes(std::span{file.base + entry.data_offset, entry.byte_count});
}

Result<void> upload_range(std::span<const std::byte> payload, uint64_t offset, uint64_t bytes, Destination to,
                          uint32_t chunk_bytes) {
  if (bytes == 0 || !fits_within(offset, bytes, payload.size())) {
    return fail(Errc::invalid,
                "cannot upload {} bytes from offset {} of a payload of {}: the range must be "
                "inside it and not empty",
                bytes, offset, payload.size());
  }
  const uint64_t step = chunk_bytes == 0 ? default_chunk_bytes : chunk_bytes;
  for (uint64_t done = 0; done < bytes; done += step) {
    FT_TRY(send(to, done, payload.subspan(offset + done, std::min(step, bytes - done))));
  }
  return {};
}

Result<void> upload_broadcast_rows(const Entry& entry, std::span<const std::byte> payload, Destination to,
                                   std::span<std::byte> scratch) {
  constexpr uint32_t tile_bytes = tile::bytes(tile::Format::bf16);
  constexpr size_t row_bytes = tile::side * sizeof(float);
  if (!is_vector(entry) || format_of(entry) != tile::Format::fp32 ||
      checked_mul(inputs_of(entry), sizeof(float)) != payload.size()) {
    return fail(Errc::invalid,
                "only an fp32 vector can be broadcast; this entry is {} of rank {} in {} bytes",
                to_string(format_of(entry)), entry.n_dims, payload.size());
  }
  if (scratch.size() < tile_bytes) {
    return fail(Errc::invalid, "the scratch has {} bytes; a tile needs {}", scratch.size(), tile_bytes);
  }
  for (size_t at = 0; at < payload.size(); at += row_bytes) {
    std::array<float, tile::side> row{};
    std::memcpy(row.data(), &payload[at], std::min(row_bytes, payload.size() - at));
    tile::pack(tile::Format::bf16, tile::Layout::source,
               {.values = row.data(), .rows = tile::side, .columns = tile::side, .stride = 0},
               scratch.data());
    FT_TRY(send(to, at / row_bytes * tile_bytes, scratch.first(tile_bytes)));
  }
  return {};
}

}  // namespace fttt::fttw
