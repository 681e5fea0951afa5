// The checks that make a file safe to use without further checks.
#include <algorithm>
#include <cstring>

#include "loader/artifact/artifact.hpp"
#include "loader/sniff/sniff.hpp"
#include "runtime/base/arithmetic.hpp"
#include "runtime/base/text.hpp"

namespace fttt::fttw {
namespace {

Result<Header> parse_header(std::span<const std::byte> file) {
  if (const FileKind kind = sniff(file); kind != FileKind::fttw) {
    const std::string_view text{reinterpret_cast<const char*>(file.data()), file.size()};
    if (text.empty() || !magic.starts_with(text)) {
      return fail(Errc::invalid, "not an FTTW file: it is {}", describe(kind));
    }
  }
  Header header;
  if (file.size() < sizeof header) {
    return fail(Errc::invalid, "truncated: {} bytes are less than the header; copy or convert it again",
                file.size());
  }
  std::memcpy(&header, file.data(), sizeof header);

  if (header.version < 1 || header.version > newest_version) {
    return fail(Errc::invalid, "unsupported FTTW version {}: this libfttt reads 1 to {}", header.version,
                newest_version);
  }
  if ((header.flags & ~(flag_split_half | flag_pairs_reversed)) != 0) {
    return fail(Errc::invalid, "unknown flag in {:#x}: this libfttt knows bits 0 and 1", header.flags);
  }
  if (header.directory_offset == 0 && header.total_bytes == 0) {
    return fail(Errc::invalid,
                "unfinished: its conversion was interrupted before the directory; convert again");
  }
  if (checked_add(header.directory_offset, header.tensor_count * sizeof(Entry)) != header.total_bytes) {
    return fail(Errc::invalid, "bad header: a directory at {} with a tensor count of {} does not end at {}",
                header.directory_offset, header.tensor_count, header.total_bytes);
  }
  if (header.data_offset < sizeof header || header.data_offset > header.directory_offset ||
      header.directory_offset % alignof(Entry) != 0) {
    return fail(Errc::invalid, "bad header: payloads cannot start at {} with the directory at {}",
                header.data_offset, header.directory_offset);
  }
  if (header.total_bytes > file.size()) {
    return fail(Errc::invalid, "truncated: it has {} of its {} bytes; copy or convert it again", file.size(),
                header.total_bytes);
  }
  if (header.tensor_count > max_tensors) {
    return fail(Errc::invalid, "it has {} tensors; the limit is {}", header.tensor_count, max_tensors);
  }
  return header;
}

Result<void> check_kind(const Entry& entry, uint32_t version) {
  if (tile::bytes(format_of(entry)) == 0) return fail(Errc::invalid, "unknown format {}", entry.format);
  if (entry.layout > (version == 1 ? 0U : 1U)) {
    return fail(Errc::invalid, "unknown layout {} for a version {} file", entry.layout, version);
  }
  if (entry.n_dims < 1 || entry.n_dims > max_rank) {
    return fail(Errc::invalid, "bad shape: rank {}, where n_dims must be 1 to {}", entry.n_dims, max_rank);
  }
  for (uint32_t axis = 0; axis < max_rank; ++axis) {
    if (axis < entry.n_dims ? entry.dims[axis] == 0 : entry.dims[axis] != 1) {
      return fail(Errc::invalid, "bad shape: {} at rank {}", dims_to_string(entry.dims), entry.n_dims);
    }
  }
  if (is_vector(entry) && (format_of(entry) != tile::Format::fp32 || entry.layout != 0)) {
    return fail(Errc::invalid, "bad shape: a vector is fp32 in layout 0, not {} in layout {}",
                to_string(format_of(entry)), entry.layout);
  }
  return {};
}

Result<void> check_entry(const Entry& entry, const Header& header) {
  FT_TRY(check_kind(entry, header.version));
  const auto implied = with_implied_sizes(entry);
  if (!implied) return fail(Errc::invalid, "bad shape: {} is too large", dims_to_string(dims_of(entry)));
  if (entry.tile_rows != implied->tile_rows || entry.tile_cols != implied->tile_cols) {
    return fail(Errc::invalid, "bad tile grid: {} x {}, where its shape and layout need {} x {}",
                entry.tile_rows, entry.tile_cols, implied->tile_rows, implied->tile_cols);
  }
  if (entry.byte_count != implied->byte_count) {
    return fail(Errc::invalid, "bad byte count: {}, where its shape and format need a size of {}",
                entry.byte_count, implied->byte_count);
  }
  if (entry.data_offset < header.data_offset ||
      !fits_within(entry.data_offset, entry.byte_count, header.directory_offset)) {
    return fail(Errc::invalid, "payload out of range: {} bytes at offset {} lie outside {} to {}",
                entry.byte_count, entry.data_offset, header.data_offset, header.directory_offset);
  }
  if (entry.data_offset % alignment_bytes != 0) {
    return fail(Errc::invalid, "payload misaligned: offset {} is not a multiple of {}", entry.data_offset,
                alignment_bytes);
  }
  return {};
}

Result<void> check_distinct(std::span<const Entry> entries) {
  std::vector<const Entry*> sorted;
  sorted.reserve(entries.size());
  for (const Entry& entry : entries) sorted.push_back(&entry);

  std::sort(sorted.begin(), sorted.end(), [](auto* a, auto* b) { return name_of(*a) < name_of(*b); });
  for (size_t i = 1; i < sorted.size(); ++i) {
    if (name_of(*sorted[i - 1]) == name_of(*sorted[i])) {
      return fail(Errc::invalid, "duplicate name: tensor {} appears twice", quote(name_of(*sorted[i])));
    }
  }
  std::sort(sorted.begin(), sorted.end(), [](auto* a, auto* b) { return a->data_offset < b->data_offset; });
  for (size_t i = 1; i < sorted.size(); ++i) {
    if (sorted[i]->data_offset < sorted[i - 1]->data_offset + sorted[i - 1]->byte_count) {
      return fail(Errc::invalid, "the payloads of {} and {} overlap", quote(name_of(*sorted[i - 1])),
                  quote(name_of(*sorted[i])));
    }
  }
  return {};
}

}  // namespace

Result<ft_tt_fttw> parse(std::span<const std::byte> file) {
  const Header header = FT_TRY(parse_header(file));
  const std::span entries{reinterpret_cast<const Entry*>(file.data() + header.directory_offset),
                          header.tensor_count};
  for (const Entry& entry : entries) {
    const size_t name_bytes = strnlen(entry.name, sizeof entry.name);
    if (name_bytes == 0 || name_bytes == sizeof entry.name) {
      return fail(Errc::invalid, "bad name: that of directory entry {} is {}", &entry - entries.data(),
                  name_bytes == 0 ? "empty, as in a download that never finished" : "unterminated");
    }
    if (const auto checked = check_entry(entry, header); !checked) {
      return in_context("tensor " + quote(name_of(entry)), checked.error());
    }
  }
  FT_TRY(check_distinct(entries));
  const ft_tt_fttw parsed{.base = reinterpret_cast<const unsigned char*>(file.data()),
                          .bytes = file.size(),
                          .header = header,
                          .directory = entries.data(),
                          .fd = -1};
  FT_TRY(trailer_of(parsed));
  return parsed;
}

Result<std::string_view> trailer_of(const ft_tt_fttw& file) {
  const std::string_view bytes{reinterpret_cast<const char*>(file.base), file.bytes};
  return find_trailer(bytes.substr(file.header.total_bytes));
}

}  // namespace fttt::fttw
