// A model as it was downloaded, in any container: which tensors it has, and where their bytes are.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "loader/convert/element_type.hpp"
#include "loader/sniff/watched_file.hpp"

namespace fttt::convert {

// They bound the memory that a checkpoint's description takes. docs/convert.md lists them.
namespace limits {
inline constexpr uint64_t tensors = 131'072;
inline constexpr uint64_t files = 1'000;
inline constexpr uint64_t rank = 8;  // More than FTTW holds, so that such a tensor can be skipped.
inline constexpr uint64_t name_bytes = 256;
inline constexpr uint64_t gguf_keys = 65'536;
inline constexpr uint64_t gguf_string_bytes = 256 << 20;
inline constexpr uint64_t gguf_array_items = 1 << 24;
inline constexpr uint64_t json_bytes = 32 << 20;
inline constexpr uint64_t json_values = 1 << 20;
inline constexpr uint64_t nesting = 32;
}  // namespace limits

struct SourceTensor {
  struct Piece {
    size_t file;  // An index into Checkpoint::files.
    uint64_t offset;
  };

  std::string name;            // As GGUF spells it.
  std::string stored_name;     // As the checkpoint does.
  const ElementType* type;     // Decodable, and dims[0] is a whole number of its blocks.
  std::vector<uint64_t> dims;  // The fastest axis first.
  std::vector<Piece> pieces;   // Equal runs of rows: one, or one for each expert that is stored by itself.
  std::vector<std::string> expert_names = {};  // The stored name of each such expert.
};

// The attention heads, as far as the checkpoint describes them: 0 is unknown.
struct Heads {
  uint64_t queries = 0, keys = 0;
  uint64_t rows = 0, rotary_rows = 0;  // Of each head.

  // Fills the gaps as llama.cpp and transformers do.
  Heads with_defaults(uint64_t model_width) const;
};

struct Checkpoint {
  std::vector<WatchedFile> files;
  std::vector<std::string> description_paths;  // Other files that were read.
  std::vector<SourceTensor> tensors;           // In stored order; all bytes lie inside their files.

  std::string architecture;  // As GGUF names it; may be empty.
  uint64_t block_count = 0;
  Heads heads;
  bool reordered_to_split_half = false;  // Query and key rows are split-half where a GGUF's are not.
  bool head_is_untied = false;           // A missing output.weight is then not the embedding.
};

// `path` is a GGUF file, a safetensors file, any one part of either, or a folder that holds one model.
Result<Checkpoint> open_checkpoint(const std::string& path, const std::string& family = "");

}  // namespace fttt::convert
