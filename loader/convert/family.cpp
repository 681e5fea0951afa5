#include "loader/convert/family.hpp"

#include <charconv>

#include "runtime/base/arithmetic.hpp"
#include "runtime/base/text.hpp"

namespace fttt::convert {
namespace {

constexpr uint32_t dense_decoder = backbone | dense_ffn, attention_biases = qkv_biases | output_biases;

constexpr Family families[] = {
    {"llama", "Llama", "llama", dense_decoder | attention_biases | ffn_biases},
    {"mistral", "Mistral", "llama", dense_decoder | attention_biases | ffn_biases},
    {"mixtral", "Mixtral", "llama", backbone | routed_experts},
    {"qwen2", "Qwen2", "qwen2", dense_decoder | qkv_biases},
    {"qwen2_moe", "Qwen2Moe", "qwen2moe", dense_decoder | qkv_biases | routed_experts | shared_expert},
    {"qwen3", "Qwen3", "qwen3", dense_decoder | attention_biases | head_norms},
    {"qwen3_moe", "Qwen3Moe", "qwen3moe", dense_decoder | attention_biases | head_norms | routed_experts}};

// Model types whose language model is one of the families under another name. Each may also end in "_text".
constexpr std::pair<std::string_view, std::string_view> family_aliases[] = {
    {"llava", "llama"},    {"llava_next", "llama"}, {"ministral", "mistral"}, {"ministral3", "mistral"},
    {"qwen2_vl", "qwen2"}, {"qwen2_5_vl", "qwen2"}, {"qwen3_vl", "qwen3"},    {"qwen3_vl_moe", "qwen3_moe"}};

// clang-format off
constexpr Module modules[] = {
    {"token_embd", "embed_tokens", "tok_embeddings", false, backbone, 0, {Axis::width, Axis::vocabulary}},
    {"output_norm", "norm", "norm", false, backbone, 0, {Axis::width}},
    {"output", "lm_head", "output", false, backbone, 0, {Axis::width, Axis::vocabulary}},
    {"attn_norm", "input_layernorm", "attention_norm", true, backbone, 0, {Axis::width}},
    {"attn_q", "self_attn.q_proj", "attention.wq", true, backbone, qkv_biases, {Axis::width, Axis::query_rows}},
    {"attn_k", "self_attn.k_proj", "attention.wk", true, backbone, qkv_biases, {Axis::width, Axis::key_rows}},
    {"attn_v", "self_attn.v_proj", "attention.wv", true, backbone, qkv_biases, {Axis::width, Axis::key_rows}},
    {"attn_output", "self_attn.o_proj", "attention.wo", true, backbone, output_biases,
     {Axis::query_rows, Axis::width}},
    {"attn_q_norm", "self_attn.q_norm", "", true, head_norms, 0, {Axis::head_rows}},
    {"attn_k_norm", "self_attn.k_norm", "", true, head_norms, 0, {Axis::head_rows}},
    {"ffn_norm", "post_attention_layernorm", "ffn_norm", true, backbone, 0, {Axis::width}},
    {"ffn_gate", "mlp.gate_proj", "feed_forward.w1", true, dense_ffn, ffn_biases, {Axis::width, Axis::ffn_width}},
    {"ffn_up", "mlp.up_proj", "feed_forward.w3", true, dense_ffn, ffn_biases, {Axis::width, Axis::ffn_width}},
    {"ffn_down", "mlp.down_proj", "feed_forward.w2", true, dense_ffn, ffn_biases, {Axis::ffn_width, Axis::width}},
    {"ffn_gate_inp", "mlp.gate", "feed_forward.gate", true, routed_experts, 0, {Axis::width, Axis::experts}},
    {"ffn_gate_exps", "gate_proj", "w1", true, routed_experts, 0, {Axis::width, Axis::expert_width, Axis::experts}},
    {"ffn_up_exps", "up_proj", "w3", true, routed_experts, 0, {Axis::width, Axis::expert_width, Axis::experts}},
    {"ffn_down_exps", "down_proj", "w2", true, routed_experts, 0, {Axis::expert_width, Axis::width, Axis::experts}},
    {"ffn_gate_shexp", "mlp.shared_expert.gate_proj", "", true, shared_expert, 0,
     {Axis::width, Axis::shared_expert_width}},
    {"ffn_up_shexp", "mlp.shared_expert.up_proj", "", true, shared_expert, 0,
     {Axis::width, Axis::shared_expert_width}},
    {"ffn_down_shexp", "mlp.shared_expert.down_proj", "", true, shared_expert, 0,
     {Axis::shared_expert_width, Axis::width}},
    {"ffn_gate_inp_shexp", "mlp.shared_expert_gate", "", true, shared_expert, 0, {Axis::width, Axis::one}}};
// clang-format on

bool strip(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

bool strip_end(std::string_view& text, std::string_view ending) {
  if (!text.ends_with(ending)) return false;
  text.remove_suffix(ending.size());
  return true;
}

// Strips a prefix, a number and a dot, or else nothing.
std::optional<uint32_t> strip_numbered(std::string_view& text, std::string_view prefix) {
  std::string_view rest = text;
  uint32_t number = 0;
  if (!strip(rest, prefix)) return std::nullopt;
  const auto [end, error] = std::from_chars(rest.begin(), rest.end(), number);
  rest = {end, rest.end()};
  if (error != std::errc{} || !strip(rest, ".")) return std::nullopt;
  text = rest;
  return number;
}

const Family* find_family(std::string_view type) {
  std::string_view whole_model = type;
  strip_end(whole_model, "_text");
  for (const auto& [alias, family] : family_aliases) {
    if (whole_model == alias) type = family;
  }
  for (const Family& family : families) {
    if (family.model_type == type) return &family;
  }
  return nullptr;
}

}  // namespace

std::span<const Module> decoder_modules() { return modules; }

std::string ParsedName::gguf_name() const {
  return fmt::format("{}{}.{}", module->in_layer ? fmt::format("blk.{}.", layer) : "", module->gguf,
                     is_bias ? "bias" : "weight");
}

std::string_view language_prefix(std::string_view name) {
  for (const std::string_view prefix :
       {"language_model.", "model.language_model.", "text_model.", "model.text_model."}) {
    if (name.starts_with(prefix)) return prefix;
  }
  return "";
}

std::optional<ParsedName> parse_name(std::string_view name) {
  using enum ParsedName::Spelling;
  strip(name, language_prefix(name));
  strip(name, "model.");
  ParsedName parsed{.module = nullptr, .spelling = transformers, .is_bias = strip_end(name, ".bias")};
  const bool is_parameter = parsed.is_bias || strip_end(name, ".weight");
  const auto block = strip_numbered(name, "blk."), layer = block ? block : strip_numbered(name, "layers.");
  parsed.layer = layer.value_or(0);

  const bool of_experts = layer && (strip(name, "mlp.experts.") || strip(name, "block_sparse_moe.experts.") ||
                                    strip(name, "feed_forward.experts."));
  if (of_experts) {
    parsed.expert = strip_numbered(name, "");
    parsed.is_fused = !parsed.expert;
    parsed.holds_up_too = parsed.is_fused && name == "gate_up_proj";
    if (parsed.is_fused && (parsed.is_bias || (!parsed.holds_up_too && name != "down_proj")))
      return std::nullopt;
    if (parsed.holds_up_too) name = "gate_proj";
  }
  if (name == "block_sparse_moe.gate") name = "mlp.gate";
  if (name.empty() || (!is_parameter && !parsed.is_fused)) return std::nullopt;

  for (const Module& module : modules) {
    if (module.in_layer != layer.has_value()) continue;
    parsed.module = &module;
    if (!block && module.is_expert() == of_experts &&
        (name == module.transformers || name == module.mistral)) {
      parsed.spelling = name == module.transformers ? transformers : mistral;
      return parsed;
    }
    if (name == module.gguf && !of_experts && block == layer) {
      parsed.spelling = gguf;
      return parsed;
    }
  }
  return std::nullopt;
}

Result<const Family*> stated_family(const ModelSettings& settings, const std::string& chosen) {
  const std::string& type = chosen.empty() ? settings.model_type : chosen;
  if (type.empty() && settings.class_name.empty()) return nullptr;
  if (const Family* family = find_family(type)) return family;
  for (const Family& family : families) {
    if (type.empty() && settings.class_name == fmt::format("{}ForCausalLM", family.class_prefix))
      return &family;
  }
  return fail(
      Errc::unsupported,
      "the model type {} is not of the Llama, Mistral, Qwen2 or Qwen3 family; convert the model's GGUF, "
      "or give --generic to keep the tensors' own names and values",
      quote(type.empty() ? settings.class_name : type));
}

// Among the families, only Qwen3 has head norms, and only Qwen2 biases the query but not the output.
const Family& evident_family(uint32_t features) {
  const bool sparse = (features & routed_experts) != 0;
  if ((features & head_norms) != 0) return *find_family(sparse ? "qwen3_moe" : "qwen3");
  if ((features & attention_biases) == qkv_biases) return *find_family(sparse ? "qwen2_moe" : "qwen2");
  return *find_family(sparse ? "mixtral" : "llama");
}

uint64_t configured_size(Axis axis, const ModelSettings& settings, const Family& family) {
  // Qwen3's default is a constant and not this quotient, so its tensors decide.
  const bool divides_width = settings.query_heads != 0 && (family.features & head_norms) == 0;
  const uint64_t head_rows =
      settings.head_rows == 0 && divides_width ? settings.width / settings.query_heads : settings.head_rows;
  switch (axis) {
    case Axis::none:
    case Axis::one:
      return 1;
    case Axis::width:
      return settings.width;
    case Axis::vocabulary:
      return settings.vocabulary;
    case Axis::query_rows:
      return checked_mul(settings.query_heads, head_rows).value_or(UINT64_MAX);
    case Axis::key_rows:
      return checked_mul(settings.key_heads, head_rows).value_or(UINT64_MAX);
    case Axis::head_rows:
      return head_rows;
    case Axis::ffn_width:
      return settings.ffn_width;
    case Axis::expert_width:
      return settings.expert_width == 0 && family.gguf_architecture == "llama" ? settings.ffn_width
                                                                               : settings.expert_width;
    case Axis::shared_expert_width:
      return settings.shared_expert_width;
    case Axis::experts:
      break;
  }
  return settings.experts;
}

}  // namespace fttt::convert
