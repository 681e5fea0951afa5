// What the GGUF and safetensors readers share.
#pragma once

#include <optional>

#include "loader/convert/checkpoint.hpp"
#include "loader/sniff/sniff.hpp"

namespace fttt::convert {

Result<Checkpoint> open_gguf(const std::string& path);

// `path` is a safetensors file or a shard index. A `family` overrides what the config.json in `folder` says.
Result<Checkpoint> open_hugging_face(const std::string& path, const std::string& folder,
                                     const std::string& family);

// The tensors of one file under their stored names, in the order of their bytes.
Result<std::vector<SourceTensor>> read_safetensors(const InputFile& file, size_t file_index);

// A name such as "model-00002-of-00003.gguf".
struct PartName {
  std::string before, after;       // The text before and after the part's own number.
  uint64_t number = 0, count = 0;  // The first part is number 1.
  size_t digits = 1;

  static std::optional<PartName> parse(const std::string& path);
  std::string path_of(uint64_t part) const;
};

Failure too_many_parts(const std::string& path, uint64_t count);

// Opens part `number` of `count`, and fails with what the file really is unless it is of the `wanted` kind.
Result<WatchedFile> open_part(const std::string& path, FileKind wanted, uint64_t number, uint64_t count);

// The error for a file that is not a checkpoint.
Failure not_a_checkpoint(const InputFile& file, FileKind kind);

// Checks that the tensor's shape suits its type, and gives its size.
Result<uint64_t> stored_bytes(const SourceTensor& tensor);

// Of a shape that stored_bytes() has accepted.
uint64_t element_count(std::span<const uint64_t> dims);

// "[2, 3]": the slowest axis first, as safetensors and NumPy write a shape.
std::string numpy_shape(std::span<const uint64_t> dims);

// Checks that the tensors, each in one piece, lie inside a file of this size and do not share bytes.
Result<void> check_extents(std::span<const SourceTensor> tensors, uint64_t file_bytes);

// Adds one file and its tensors.
Result<void> add_part(Checkpoint& checkpoint, WatchedFile file, std::vector<SourceTensor> tensors);

// Whether anything has this name, even a link that leads nowhere.
bool is_present(const std::string& path);

// With its final slash; empty for a bare name.
inline std::string folder_of(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

}  // namespace fttt::convert
