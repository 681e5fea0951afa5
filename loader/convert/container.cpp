#include "loader/convert/container.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <numeric>

#include "loader/artifact/entry.hpp"
#include "runtime/base/arithmetic.hpp"
#include "runtime/base/text.hpp"

namespace fttt::convert {
namespace {

std::optional<uint64_t> part_number(std::string_view text) {
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc{} || end != text.end()) return std::nullopt;
  return number;
}

}  // namespace

std::optional<PartName> PartName::parse(const std::string& path) {
  constexpr std::string_view separator = "-of-";
  const size_t at = path.rfind(separator), dot = path.rfind('.');
  const size_t count_at = at + separator.size();
  if (at == path.npos || at == 0 || dot == path.npos || dot < count_at) return std::nullopt;
  const size_t number_at = path.find_last_not_of("0123456789", at - 1) + 1;
  const auto number = part_number(path.substr(number_at, at - number_at));
  const auto count = part_number(path.substr(count_at, dot - count_at));
  if (!number || !count || *number == 0 || *number > *count) return std::nullopt;
  const size_t padded_digits = path[number_at] == '0' ? at - number_at : 1;
  return PartName{path.substr(0, number_at), path.substr(at), *number, *count, padded_digits};
}

std::string PartName::path_of(uint64_t part) const {
  return fmt::format("{}{:0{}}{}", before, part, digits, after);
}

bool is_present(const std::string& path) {
  struct stat status;
  return lstat(path.c_str(), &status) == 0;
}

Failure not_a_checkpoint(const InputFile& file, FileKind kind) {
  constexpr uint64_t shortest_signature_bytes = 9;
  const std::string path = printable(file.path());
  if (kind == FileKind::pickle || kind == FileKind::pytorch_zip) {
    return fail(Errc::invalid, "{} is {}; download the model as safetensors or GGUF", path, describe(kind));
  }
  if (file.size() < shortest_signature_bytes && kind != FileKind::html) {
    return fail(Errc::invalid, "{} is {}truncated to {} bytes; download it again", path,
                file.size() == 0 ? "empty, " : "", file.size());
  }
  if (kind == FileKind::gguf || kind == FileKind::safetensors) {
    return fail(Errc::invalid, "{} is not in the same format as the model's other parts", path);
  }
  return fail(Errc::invalid, "{} is not a GGUF or safetensors checkpoint: it is {}", path, describe(kind));
}

Failure too_many_parts(const std::string& path, uint64_t count) {
  return fail(Errc::invalid, "{} is one of {} parts; the limit is {}", printable(path), count, limits::files);
}

Result<WatchedFile> open_part(const std::string& path, FileKind wanted, uint64_t number, uint64_t count) {
  if (count > limits::files) return too_many_parts(path, count);
  if (access(path.c_str(), F_OK) != 0 && errno == ENOENT) {
    return fail(Errc::io, "shard {} of {} is missing: {} {}; download it", number, count, printable(path),
                is_present(path) ? "is a link to nothing" : "does not exist");
  }
  WatchedFile file = FT_TRY(WatchedFile::open(path));
  const FileKind kind = FT_TRY(kind_of(file));
  if (kind != wanted) return not_a_checkpoint(file, kind);
  return file;
}

Result<uint64_t> stored_bytes(const SourceTensor& tensor) {
  const auto bad_shape = [&](std::string_view why) {
    return fail(Errc::invalid, "tensor {} has shape [{}], which {}", quote(tensor.stored_name),
                fttw::dims_to_string(tensor.dims), why);
  };
  std::optional<uint64_t> elements = 1;
  for (const uint64_t extent : tensor.dims) elements = checked_mul(elements, extent);
  if (!checked_mul(elements, sizeof(double))) return bad_shape("is too large: its size overflows");
  if (tensor.dims[0] % tensor.type->block_elements != 0) {
    return bad_shape(
        fmt::format("is not whole {} blocks of {}", tensor.type->name, tensor.type->block_elements));
  }
  return tensor.type->bytes_of(*elements);
}

uint64_t element_count(std::span<const uint64_t> dims) {
  return std::accumulate(dims.begin(), dims.end(), uint64_t{1}, std::multiplies{});
}

std::string numpy_shape(std::span<const uint64_t> dims) {
  std::string text;
  for (const uint64_t extent : dims) text.insert(0, std::to_string(extent) + (text.empty() ? "" : ", "));
  return "[" + text + "]";
}

Result<void> check_extents(std::span<const SourceTensor> tensors, uint64_t file_bytes) {
  struct Extent {
    uint64_t start, bytes;
    const SourceTensor* tensor;
  };
  std::vector<Extent> extents;
  for (const SourceTensor& tensor : tensors) {
    const Extent extent{tensor.pieces[0].offset, FT_TRY(stored_bytes(tensor)), &tensor};
    if (!fits_within(extent.start, extent.bytes, file_bytes)) {
      return fail(Errc::invalid,
                  "truncated: it has {} bytes, but tensor {} needs {} from offset {}; download it again",
                  file_bytes, quote(tensor.stored_name), extent.bytes, extent.start);
    }
    if (extent.bytes != 0) extents.push_back(extent);
  }
  std::sort(extents.begin(), extents.end(), [](auto& a, auto& b) { return a.start < b.start; });
  for (size_t i = 1; i < extents.size(); ++i) {
    if (extents[i].start < extents[i - 1].start + extents[i - 1].bytes) {
      return fail(Errc::invalid, "damaged: tensors {} and {} overlap",
                  quote(extents[i - 1].tensor->stored_name), quote(extents[i].tensor->stored_name));
    }
  }
  return {};
}

Result<void> add_part(Checkpoint& checkpoint, WatchedFile file, std::vector<SourceTensor> tensors) {
  if (checkpoint.tensors.size() + tensors.size() > limits::tensors) {
    return fail(Errc::invalid, "{} brings the model past the limit of {} tensors", printable(file.path()),
                limits::tensors);
  }
  checkpoint.files.push_back(std::move(file));
  std::move(tensors.begin(), tensors.end(), std::back_inserter(checkpoint.tensors));
  return {};
}

}  // namespace fttt::convert
