// What a folder's config.json, or Mistral's params.json, says about its model. Nothing else reads those
// files.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "loader/convert/json_tree.hpp"
#include "runtime/base/result.hpp"

namespace fttt::convert {

// In a multimodal folder these describe the language model. A count of 0 or an empty text was not given.
struct ModelSettings {
  std::string path;  // Empty if the folder has neither file.
  // The error for a setting of the wrong type. Only a conversion that uses a family reports it.
  std::string problem;

  // The file itself, and the part of it that describes the language model. Null if there is no file.
  std::shared_ptr<const JsonTree> whole, language;

  std::string model_type, class_name;
  std::string weights_file;  // Relative to the folder.
  bool multimodal = false;

  uint64_t layers = 0, width = 0, vocabulary = 0;
  uint64_t query_heads = 0, key_heads = 0, head_rows = 0;
  uint64_t ffn_width = 0, expert_width = 0, shared_expert_width = 0, experts = 0;
  double rotary_fraction = 1;  // Of each head's rows.
  std::optional<bool> tied;    // Whether the head is the embedding.
  std::optional<bool> attention_bias, qkv_bias, ffn_bias;

  // What the configuration claims about quantisation. Such claims are often left in after the tensors were
  // converted.
  bool labelled_quantised = false;
  std::string quantisation_method;
  uint64_t scale_block_rows = 0, scale_block_columns = 0;
};

// `folder` is empty or ends in a slash.
Result<ModelSettings> read_settings(const std::string& folder);

}  // namespace fttt::convert
