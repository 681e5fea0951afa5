// Telling what a file is from its first bytes, so that the wrong file is refused by name.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "runtime/base/file.hpp"

namespace fttt {

enum class FileKind {
  unknown,
  empty,
  zeros,
  fttw,
  gguf,
  old_ggml,
  safetensors,
  npy,
  fake_state,
  lfs_pointer,
  html,
  json,
  pickle,
  pytorch_zip,
  zip,
  compressed,
};

// No more of a file is looked at.
inline constexpr size_t sniff_bytes = 512;

FileKind sniff(std::span<const std::byte> start);

Result<FileKind> kind_of(const InputFile& file);

// Completes "it is ...", with the remedy if there is one.
std::string_view describe(FileKind kind);

}  // namespace fttt
