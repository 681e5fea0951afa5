#include "loader/convert/gguf_names.hpp"

#include <charconv>
#include <map>
#include <optional>

#include "runtime/base/text.hpp"

namespace fttt::convert {
namespace {

struct Renaming {
  std::string_view module, gguf;
};

constexpr Renaming model_modules[] = {{"embed_tokens", "token_embd"},
                                      {"tok_embeddings", "token_embd"},
                                      {"norm", "output_norm"},
                                      {"lm_head", "output"}};

constexpr Renaming layer_modules[] = {
    {"input_layernorm", "attn_norm"},
    {"post_attention_layernorm", "ffn_norm"},
    {"self_attn.q_proj", "attn_q"},
    {"self_attn.k_proj", "attn_k"},
    {"self_attn.v_proj", "attn_v"},
    {"self_attn.o_proj", "attn_output"},
    {"self_attn.q_norm", "attn_q_norm"},
    {"self_attn.k_norm", "attn_k_norm"},
    {"mlp.gate_proj", "ffn_gate"},
    {"mlp.up_proj", "ffn_up"},
    {"mlp.down_proj", "ffn_down"},
    {"mlp.gate", "ffn_gate_inp"},
    {"block_sparse_moe.gate", "ffn_gate_inp"},
    {"mlp.shared_expert.gate_proj", "ffn_gate_shexp"},
    {"mlp.shared_expert.up_proj", "ffn_up_shexp"},
    {"mlp.shared_expert.down_proj", "ffn_down_shexp"},
    {"mlp.shared_expert_gate", "ffn_gate_inp_shexp"},
    // consolidated.safetensors
    {"attention_norm", "attn_norm"},
    {"ffn_norm", "ffn_norm"},
    {"attention.wq", "attn_q"},
    {"attention.wk", "attn_k"},
    {"attention.wv", "attn_v"},
    {"attention.wo", "attn_output"},
    {"feed_forward.w1", "ffn_gate"},
    {"feed_forward.w2", "ffn_down"},
    {"feed_forward.w3", "ffn_up"},
    {"feed_forward.gate", "ffn_gate_inp"},
};

constexpr std::string_view expert_lists[] = {"mlp.experts.", "block_sparse_moe.experts.",
                                             "feed_forward.experts."};

constexpr Renaming expert_modules[] = {{"gate_proj", "ffn_gate_exps"}, {"down_proj", "ffn_down_exps"},
                                       {"up_proj", "ffn_up_exps"},     {"w1", "ffn_gate_exps"},
                                       {"w2", "ffn_down_exps"},        {"w3", "ffn_up_exps"}};

bool strip(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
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

struct GgufName {
  std::string name;
  std::optional<uint32_t> expert;
};

std::optional<GgufName> gguf_name_of(std::string_view name) {
  strip(name, "model.");
  GgufName result;
  std::span<const Renaming> modules = model_modules;
  if (const auto layer = strip_numbered(name, "layers.")) {
    result.name = fmt::format("blk.{}.", *layer);
    for (const std::string_view list : expert_lists) {
      if (!result.expert) result.expert = strip_numbered(name, list);
    }
    modules = result.expert ? std::span<const Renaming>{expert_modules} : layer_modules;
  }
  for (const auto& [module, gguf] : modules) {
    std::string_view parameter = name;
    if (strip(parameter, module) && (parameter == ".weight" || parameter == ".bias")) {
      result.name.append(gguf).append(parameter);
      return result;
    }
  }
  return std::nullopt;
}

using Experts = std::map<uint32_t, SourceTensor>;

Result<SourceTensor> stack(const Experts& experts, uint64_t promised_count) {
  SourceTensor stacked = experts.begin()->second;
  const uint64_t count = std::max<uint64_t>(promised_count, uint64_t{experts.rbegin()->first} + 1);
  stacked.pieces.clear();
  for (uint32_t number = 0; number < count; ++number) {
    const auto found = experts.find(number);
    if (found == experts.end()) {
      return fail(Errc::invalid, "expert {} of {} is missing beside {}; download the model again", number,
                  count, quote(stacked.stored_name));
    }
    const SourceTensor& expert = found->second;
    if (expert.type != stacked.type || expert.dims != stacked.dims) {
      return fail(Errc::invalid, "{} and {} differ in type or shape, so they cannot be stacked",
                  quote(stacked.stored_name), quote(expert.stored_name));
    }
    stacked.pieces.push_back(expert.pieces[0]);
    stacked.expert_names.push_back(expert.stored_name);
  }
  stacked.dims.push_back(count);
  return stacked;
}

}  // namespace

Result<void> adopt_gguf_names(std::vector<SourceTensor>& tensors, uint64_t expert_count) {
  struct Stack {
    size_t position;  // That of its first expert in the checkpoint.
    Experts experts;
  };
  std::vector<SourceTensor> renamed;
  std::map<std::string, Stack> stacks;
  for (SourceTensor& tensor : tensors) {
    // Older versions of transformers saved this table, which follows from the configuration.
    if (tensor.name.ends_with("rotary_emb.inv_freq")) continue;
    const auto gguf = gguf_name_of(tensor.stored_name);
    if (gguf) tensor.name = gguf->name;
    if (!gguf || !gguf->expert) {
      renamed.push_back(std::move(tensor));
      continue;
    }
    const auto [slot, is_new] = stacks.try_emplace(gguf->name, Stack{renamed.size(), {}});
    if (is_new) renamed.emplace_back();
    if (!slot->second.experts.emplace(*gguf->expert, tensor).second) {
      return fail(Errc::invalid, "tensor {} appears twice", quote(tensor.stored_name));
    }
  }
  for (const auto& [name, found] : stacks)
    renamed[found.position] = FT_TRY(stack(found.experts, expert_count));
  tensors = std::move(renamed);
  return {};
}

}  // namespace fttt::convert
