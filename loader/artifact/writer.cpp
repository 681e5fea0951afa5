#include "loader/artifact/writer.hpp"

#include <cstring>
#include <unordered_set>

#include "runtime/base/arithmetic.hpp"
#include "runtime/base/file.hpp"
#include "runtime/base/text.hpp"

namespace fttt::fttw {

Result<Header> lay_out(std::span<Entry> entries, uint32_t flags) {
  // Far beyond any disk, and so far below 2^64 that the sums here cannot wrap.
  constexpr uint64_t max_file_bytes = uint64_t{1} << 60;
  Header header{};
  magic.copy(header.magic, sizeof header.magic);
  header.version = 2;
  header.tensor_count = static_cast<uint32_t>(entries.size());
  header.flags = flags;
  header.data_offset = alignment_bytes;

  uint64_t end = header.data_offset;
  std::unordered_set<std::string_view> names;
  for (Entry& entry : entries) {
    if (!names.insert(name_of(entry)).second) {
      return fail(Errc::invalid, "two tensors would be named {}", quote(name_of(entry)));
    }
    if (!fits_within(end, entry.byte_count, max_file_bytes)) {
      return fail(Errc::invalid, "tensor {} makes the file too large", quote(name_of(entry)));
    }
    if (is_stack(entry) || format_of(entry) == tile::Format::bfp6) header.version = 3;
    entry.data_offset = end;
    end = round_up(end + entry.byte_count, alignment_bytes);
  }
  header.directory_offset = end;
  header.total_bytes = end + entries.size_bytes();
  return header;
}

Result<std::vector<std::byte>> serialise(std::span<const Matrix> matrices, uint32_t flags) {
  std::vector<Entry> entries;
  for (const auto& [name, dims, values, format, layout] : matrices) {
    const Entry entry = FT_TRY(make_entry(name, dims, role_for_name(name), format, layout));
    if (checked_mul(inputs_of(entry), outputs_of(entry) * experts_of(entry)) != values.size()) {
      return fail(Errc::invalid, "tensor {} is {} but has {} values", quote(name), dims_to_string(dims),
                  values.size());
    }
    entries.push_back(entry);
  }
  const Header header = FT_TRY(lay_out(entries, flags));

  std::vector<std::byte> file(header.total_bytes);
  std::memcpy(file.data(), &header, sizeof header);
  for (size_t i = 0; i < entries.size(); ++i) {
    const Entry& entry = entries[i];
    const std::vector<float>& values = matrices[i].values;
    const uint64_t k = inputs_of(entry);
    if (is_vector(entry)) {
      std::memcpy(&file[entry.data_offset], values.data(), entry.byte_count);
    } else {
      // Experts are whole tile rows, so a stack packs as one tall matrix.
      tile::pack(format_of(entry), layout_of(entry), {values.data(), values.size() / k, k, k},
                 &file[entry.data_offset]);
    }
    std::memcpy(&file[header.directory_offset + i * sizeof entry], &entry, sizeof entry);
  }
  return file;
}

Result<void> write(const std::string& path, std::span<const Matrix> matrices, uint32_t flags) {
  const std::vector<std::byte> file = FT_TRY(serialise(matrices, flags));
  return write_whole_file(path, {reinterpret_cast<const char*>(file.data()), file.size()});
}

}  // namespace fttt::fttw
