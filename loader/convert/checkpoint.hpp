// A model as it was downloaded, in any container: which tensors it has, and where their bytes are.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "loader/artifact/settings.hpp"
#include "loader/convert/element_type.hpp"
#include "loader/convert/model_settings.hpp"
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
inline constexpr uint64_t setting_numbers = 4096;
inline constexpr uint64_t setting_text_bytes = 4096;
}  // namespace limits

// The factors of an FP8 tensor's values: one for each block of each of its matrices.
struct Scales {
  const ElementType* type;
  size_t file;
  uint64_t offset, count;
  uint64_t block_rows, block_columns;
  uint64_t row_stride, matrix_stride;  // In scales, from one row of blocks or one matrix to the next.
};

// How a tensor relates to the model's family.
enum class Standing : uint8_t {
  member,
  foreign,     // The family lacks it: refused unless --role or --skip covers it.
  other_part,  // Outside a multimodal folder's language model: left out unless --role covers it.
};

struct SourceTensor {
  struct Piece {
    size_t file;  // An index into Checkpoint::files.
    uint64_t offset;
    std::optional<Scales> scales = {};
  };

  std::string name;            // As GGUF spells it.
  std::string stored_name;     // As the checkpoint does.
  const ElementType* type;     // If it is decodable, dims[0] is a whole number of its blocks.
  std::vector<uint64_t> dims;  // The fastest axis first.
  std::vector<Piece> pieces;   // Equal runs of rows: one, or one for each expert that is stored by itself.
  std::vector<std::string> expert_names = {};  // The stored name of each such expert.

  // If this is one half of a fused tensor: the shape of the whole, and where in each matrix the half starts.
  std::vector<uint64_t> fused_dims = {};
  uint64_t first_row = 0, first_column = 0;
  bool transposed = false;  // Its matrices are known to be stored [inputs, outputs].

  Standing standing = Standing::member;
  std::string objection = {};  // The error message for a foreign tensor.
  std::string fault = {};      // If not empty, the error to give unless the tensor is skipped.
};

// The attention heads, as far as the checkpoint describes them: 0 is unknown.
struct Heads {
  uint64_t queries = 0, keys = 0;
  uint64_t rows = 0, rotary_rows = 0;  // Of each head.

  // Fills the gaps as llama.cpp and transformers do.
  Heads with_defaults(uint64_t model_width) const;
};

// What the tensors' names can be trusted to mean.
enum class Naming : uint8_t {
  gguf,     // They come from a GGUF file.
  family,   // They were made from those of a family, against which the shapes can be checked.
  unknown,  // They are as stored: nothing names a family, and no name suggests one.
  generic,  // They are as stored, because the user asked for that.
};

struct Family;

struct Checkpoint {
  std::vector<WatchedFile> files;
  std::vector<std::string> description_paths;  // Other files that were read.
  std::string index_path;                      // The index that named the files, if one did.
  std::vector<SourceTensor> tensors;           // In stored order; all bytes lie inside their files.

  Naming naming = Naming::gguf;
  const Family* family = nullptr;  // Only with Naming::family.
  ModelSettings settings;          // Only of safetensors.
  fttw::Settings recorded;         // What the artifact will carry.
  // Warnings about guesses and missing tensors. They are printed only once planning has succeeded, so that an
  // error stays one line.
  std::vector<std::string> warnings;

  std::string architecture;  // As GGUF names it; may be empty.
  uint64_t block_count = 0;
  Heads heads;
  std::vector<Heads> layer_heads;        // Only if the head counts are given for each layer.
  bool has_rotary_sections = false;      // A position has several axes, as in models that take images.
  bool reordered_to_split_half = false;  // Query and key rows are split-half where a GGUF's are not.
  bool head_is_untied = false;           // A missing output.weight is then not the embedding.
};

// Pass this as the `family` to get Naming::generic.
inline constexpr const char* no_family = "generic";

// `path` is a GGUF file, a safetensors file, any one part of either, or a folder that holds one model.
Result<Checkpoint> open_checkpoint(const std::string& path, const std::string& family = "");

}  // namespace fttt::convert
