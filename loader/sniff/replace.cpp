#include "loader/sniff/replace.hpp"

#include <sys/stat.h>

#include "runtime/base/text.hpp"

namespace fttt {
namespace {

// Empty for a kind that outputs may replace.
std::string_view treasure_in(FileKind kind) {
  switch (kind) {
    case FileKind::gguf:
    case FileKind::old_ggml:
    case FileKind::safetensors:
    case FileKind::pickle:
    case FileKind::pytorch_zip:
      return "a checkpoint";
    case FileKind::fttw:
      return "an FTTW artifact";
    case FileKind::fake_state:
      return "the state file of a fake card";
    default:
      return {};
  }
}

}  // namespace

Result<void> check_replaceable(const std::string& path, FileKind kind) {
  struct stat status {};
  // Only a regular file is replaced, and opening a pipe could disturb its reader.
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  const FileKind old = FT_TRY(kind_of(FT_TRY(InputFile::open(path))));
  if (old == kind || treasure_in(old).empty()) return {};
  return fail(Errc::invalid, "writing {} would replace {}; choose another output, or delete it first",
              printable(path), treasure_in(old));
}

}  // namespace fttt
