#include "loader/convert/gguf_roles.hpp"

#include <charconv>

namespace fttt::convert {
namespace {

struct RoleOfModules {
  fttw::Role role;
  std::string_view modules;
};

// Source: the operation that llama.cpp gives each tensor (LLM_TENSOR_INFOS in src/llama-arch.cpp). What is
// multiplied or added value by value counts as a norm or a bias, which keeps it in fp32.
constexpr RoleOfModules roles_of_modules[] = {
    {fttw::Role::embedding,
     "position_embd token_types attn_rel_b cross_attn_rel_b embed_tokens nextn.embed_tokens "
     "attn_compressor_ape indexer_compressor_ape v.position_embd a.position_embd"},
    {fttw::Role::lm_head, "shared_head_head nextn.shared_head_head"},
    {fttw::Role::attention, "attn_o cross_attn_o attn_out"},
    {fttw::Role::ssm_in, "ssm_in"},
    {fttw::Role::ssm_gate, "ssm_ba"},
    {fttw::Role::ssm_conv, "shortconv.conv conv1d conv1 conv2 dw v.patch_embd"},
    {fttw::Role::norm,
     "ssm_d time_mix_first time_mix_ln time_mix_k_k time_mix_k_a time_mix_r_k time_mix_lerp_x "
     "channel_mix_lerp_k channel_mix_lerp_r altup_correct_scale layer_output_scale gamma norm norm1 norm2"},
    {fttw::Role::bias,
     "time_mix_lerp_w time_mix_lerp_k time_mix_lerp_v time_mix_lerp_r time_mix_lerp_g time_mix_lerp_fused "
     "time_mix_decay time_mix_w0 time_mix_a0 time_mix_v0"},
    {fttw::Role::projection,
     "cls cls.output dense_2 dense_3 fc ssm_x ssm_f_a ssm_f_b ssm_g_a ssm_g_b shortconv.in_proj "
     "shortconv.out_proj time_mix_w1 time_mix_w2 time_mix_a1 time_mix_a2 time_mix_v1 time_mix_v2 time_mix_g1 "
     "time_mix_g2 time_mix_decay_w1 time_mix_decay_w2 time_mix_key time_mix_value time_mix_receptance "
     "time_mix_gate time_mix_output channel_mix_key channel_mix_value channel_mix_receptance "
     "per_layer_model_proj inp_gate proj altup_proj altup_unembd_proj altup_correct_coef altup_predict_coef "
     "laurel_l laurel_r ffn_latent_down ffn_latent_up vis_gate vis_up vis_down indexer.proj pw1 pw2 "
     "output_hc_fn hc_attn_fn hc_ffn_fn attn_compressor_kv attn_compressor_gate indexer_compressor_kv "
     "indexer_compressor_gate nextn.pre_projection nextn.post_projection"},
};

}  // namespace

bool is_listed(std::string_view word, std::string_view list) {
  for (size_t start = 0; start < list.size();) {
    const size_t end = std::min(list.find(' ', start), list.size());
    if (list.substr(start, end - start) == word) return true;
    start = end + 1;
  }
  return false;
}

bool is_known_in_full(std::string_view architecture) {
  return is_listed(architecture, "llama qwen2 qwen2moe qwen3 qwen3moe");
}

GgufName GgufName::parse(std::string_view name) {
  GgufName parsed;
  for (const std::string_view list : {"blk.", "posnet.", "convnext."}) {
    const size_t at = name.find(list);
    if (at == name.npos) continue;
    uint64_t layer = 0;
    const auto [end, error] = std::from_chars(name.begin() + at + list.size(), name.end(), layer);
    if (error != std::errc{} || end == name.end() || *end != '.') continue;
    parsed.layer = layer;
    parsed.stack = name.substr(0, list == "blk." ? at : at + list.size());
    name = {end + 1, name.end()};
    break;
  }
  if (!parsed.layer && name.starts_with("mtp.")) {
    parsed.stack = name.substr(0, name.find('.') + 1);
    name.remove_prefix(parsed.stack.size());
  }
  const size_t dot = name.rfind('.');
  if (dot != name.npos && is_listed(name.substr(dot + 1), "weight bias scale input_scale")) {
    parsed.parameter = name.substr(dot + 1);
    name = name.substr(0, dot);
  }
  parsed.module = name;
  return parsed;
}

bool is_index_table(std::string_view name) {
  return is_listed(GgufName::parse(name).module, "ffn_gate_tid2eid d2t masked_embd_ordering");
}

GgufRole gguf_role(std::string_view architecture, std::string_view name, size_t rank) {
  if (is_index_table(name)) return {fttw::Role::bias};  // Any format but fp32 would round the numbers.
  if (const fttw::Role role = fttw::role_for_name(name); role != fttw::Role::unknown) return {role};
  const std::string_view module = GgufName::parse(name).module;
  for (const auto& [role, modules] : roles_of_modules) {
    if (is_listed(module, modules)) return {role};
  }
  if (architecture.empty() || is_known_in_full(architecture)) return {fttw::Role::unknown};

  // Whatever the guess, the values keep their places: a role decides only how tiles are laid out and rounded.
  const auto has = [name](auto... parts) { return ((name.find(parts) != name.npos) || ...); };
  if (rank == 4 || (rank == 3 && has("conv")))
    return {fttw::Role::ssm_conv, "guessed that the tensor is a convolution"};
  if (has("embd", "embed") && !has("proj"))
    return {fttw::Role::embedding, "guessed from the name that rows are looked up"};
  return {fttw::Role::projection, "guessed that inputs are multiplied by the matrix"};
}

}  // namespace fttt::convert
