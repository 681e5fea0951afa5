// The families of decoders whose folders we understand: which tensors each has, under which names and in
// which shapes.
#pragma once

#include <optional>

#include "loader/convert/checkpoint.hpp"

namespace fttt::convert {

// A group of tensors that a family has or lacks as a whole. Each is one bit.
enum Feature : uint32_t {
  backbone = 1 << 0,
  dense_ffn = 1 << 1,
  routed_experts = 1 << 2,
  shared_expert = 1 << 3,
  head_norms = 1 << 4,
  qkv_biases = 1 << 5,
  output_biases = 1 << 6,
  ffn_biases = 1 << 7,
};

struct Family {
  std::string_view model_type, class_prefix, gguf_architecture;
  uint32_t features;
};

// A size that several tensors share.
enum class Axis : uint8_t {
  none,
  one,
  width,
  vocabulary,
  query_rows,
  key_rows,
  head_rows,
  ffn_width,
  expert_width,
  shared_expert_width,
  experts,
};

// One weight of a decoder, and perhaps its bias.
struct Module {
  std::string_view gguf;
  std::string_view transformers, mistral;  // As each spells it. An expert's is the part after its number.
  bool in_layer;
  uint32_t feature, bias_feature;  // The second is 0 if no family has this bias.
  Axis axes[3];                    // Of the weight, the fastest first.

  bool is_expert() const { return axes[2] == Axis::experts; }
};

std::span<const Module> decoder_modules();

// What a stored name means.
struct ParsedName {
  enum class Spelling { transformers, mistral, gguf };

  const Module* module;
  Spelling spelling;
  bool is_bias = false;
  uint32_t layer = 0;
  std::optional<uint32_t> expert = {};  // Of an expert that is stored by itself.
  bool is_fused = false;                // All the experts, as transformers 5 holds them.
  bool holds_up_too = false;            // Each expert's gate is followed by its up projection.

  uint32_t feature() const { return is_bias ? module->bias_feature : module->feature; }
  std::string gguf_name() const;
};

// The start of a name that puts it in the language model of a multimodal folder; else empty.
std::string_view language_prefix(std::string_view name);

std::optional<ParsedName> parse_name(std::string_view name);

// Null if the settings name no model at all. `chosen` overrides them.
Result<const Family*> stated_family(const ModelSettings& settings, const std::string& chosen);

// The family that tensors with these features suggest.
const Family& evident_family(uint32_t features);

// The size that the settings give to an axis; 0 if they leave it open.
uint64_t configured_size(Axis axis, const ModelSettings& settings, const Family& family);

}  // namespace fttt::convert
