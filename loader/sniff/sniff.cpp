#include "loader/sniff/sniff.hpp"

#include <algorithm>
#include <array>

namespace fttt {
namespace {

using std::string_view_literals::operator""sv;

struct Signature {
  std::string_view prefix;
  FileKind kind;
};

constexpr Signature signatures[] = {
    {"FTTW", FileKind::fttw},
    {"FTTTDRAM", FileKind::fake_state},
    {"GGUF", FileKind::gguf},
    {"lmgg", FileKind::old_ggml},
    {"fmgg", FileKind::old_ggml},
    {"tjgg", FileKind::old_ggml},
    {"\x93NUMPY", FileKind::npy},
    {"version https://git-lfs", FileKind::lfs_pointer},
    {"PK\x03\x04", FileKind::zip},
    {"\x80\x02", FileKind::pickle},
    {"\x80\x03", FileKind::pickle},
    {"\x80\x04", FileKind::pickle},
    {"\x80\x05", FileKind::pickle},
    {"\x1F\x8B", FileKind::compressed},
    {"\x28\xB5\x2F\xFD", FileKind::compressed},
    {"\xFD\x37zXZ", FileKind::compressed},
};

}  // namespace

FileKind sniff(std::span<const std::byte> start) {
  std::string_view text{reinterpret_cast<const char*>(start.data()), std::min(start.size(), sniff_bytes)};
  if (text.empty()) return FileKind::empty;
  if (text.find_first_not_of('\0') == text.npos) return FileKind::zeros;
  // A 64-bit length, whose low bytes could be any signature, and then a JSON object.
  if (text.size() > 8 && text.substr(4, 4) == "\0\0\0\0"sv) {
    const size_t json = text.find_first_not_of(" \t\r\n", 8);
    if (json == text.npos || text[json] == '{') return FileKind::safetensors;
  }

  for (const auto& [prefix, kind] : signatures) {
    if (!text.starts_with(prefix)) continue;
    return kind == FileKind::zip && text.find("data.pkl") != text.npos ? FileKind::pytorch_zip : kind;
  }
  const size_t first = text.find_first_not_of(" \t\r\n\xEF\xBB\xBF");
  if (first != text.npos && text[first] == '<') return FileKind::html;
  if (first != text.npos && text[first] == '{') return FileKind::json;
  return FileKind::unknown;
}

Result<FileKind> kind_of(const InputFile& file) {
  std::array<std::byte, sniff_bytes> buffer;
  const auto start = std::span{buffer}.first(std::min<uint64_t>(file.size(), buffer.size()));
  FT_TRY(file.read_at(0, start));
  return sniff(start);
}

std::string_view describe(FileKind kind) {
  switch (kind) {
    case FileKind::empty:
      return "empty: truncated to 0 bytes";
    case FileKind::zeros:
      return "zeros, like a download that reserved its space and never finished; download it again";
    case FileKind::fttw:
      return "an FTTW artifact, which ft-load and ft-matmul take as it is";
    case FileKind::gguf:
      return "a GGUF checkpoint; convert it with ft-convert";
    case FileKind::old_ggml:
      return "a GGML file from before GGUF; download the model as GGUF";
    case FileKind::safetensors:
      return "a safetensors checkpoint; convert it with ft-convert";
    case FileKind::npy:
      return "a NumPy array";
    case FileKind::fake_state:
      return "the state file of a fake card, which --device fake:state=FILE takes";
    case FileKind::lfs_pointer:
      return "a Git LFS pointer to the real file; run `git lfs pull` in its repository";
    case FileKind::html:
      return "an HTML page, saved in place of the download; check the address and any login";
    case FileKind::json:
      return "JSON text";
    case FileKind::pickle:
      return "a Python pickle, such as PyTorch saves, which is never opened because it can run code";
    case FileKind::pytorch_zip:
      return "a PyTorch pickle, which is never opened because it can run code";
    case FileKind::zip:
      return "a zip archive; unpack it first";
    case FileKind::compressed:
      return "compressed; unpack it first";
    case FileKind::unknown:
      break;
  }
  return "of no known kind (bad magic number)";
}

}  // namespace fttt
