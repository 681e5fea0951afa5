#include "loader/artifact/entry.hpp"

#include <algorithm>
#include <array>

#include "runtime/base/arithmetic.hpp"
#include "runtime/base/text.hpp"

namespace fttt::fttw {

Role role_for_name(std::string_view name) {
  const auto has = [name](auto... parts) { return ((name.find(parts) != name.npos) || ...); };
  if (has(".bias")) return Role::bias;
  if (has("_norm", ".norm", "enorm", "hnorm")) return Role::norm;
  if (has("token_embd")) return Role::embedding;
  if (has("lm_head") || name == "output.weight") return Role::lm_head;
  if (has("attn_qkv", "attn_gate")) return Role::ssm_in;
  if (has("ssm_out")) return Role::ssm_out;
  if (has("ssm_alpha", "ssm_beta")) return Role::ssm_gate;
  if (has("ssm_conv1d")) return Role::ssm_conv;
  if (has("ssm_a", "ssm_dt")) return Role::ssm_decay;
  if (has("attn_q", "attn_k", "attn_v", "attn_output")) return Role::attention;
  if (has("_exps") && has("ffn_down")) return Role::expert_down;
  if (has("_exps") && has("ffn_gate", "ffn_up")) return Role::expert_up;
  if (has("ffn_gate_inp", "router")) return Role::router;
  if (has("ffn_down")) return Role::ffn_down;
  if (has("ffn_gate", "ffn_up")) return Role::ffn_up;
  if (has("eh_proj")) return Role::projection;
  return Role::unknown;
}

tile::Layout layout_for_role(Role role) {
  switch (role) {
    case Role::embedding:
    case Role::norm:
    case Role::bias:
    case Role::ssm_conv:
    case Role::ssm_decay:
      return tile::Layout::source;
    default:
      return tile::Layout::n_major;
  }
}

std::string_view to_string(Role role) {
  static constexpr std::array<std::string_view, role_count> names = {
      "unknown",   "embedding",  "lm_head", "attention", "ffn_up",     "ffn_down",
      "norm",      "bias",       "ssm_in",  "ssm_out",   "ssm_gate",   "ssm_conv",
      "ssm_decay", "projection", "router",  "expert_up", "expert_down"};
  const auto number = static_cast<uint32_t>(role);
  return names[number < role_count ? number : 0];
}

std::string_view to_string(tile::Format format) {
  static constexpr std::array<std::string_view, 5> names = {"fp32", "bf16", "bfp8_b", "bfp4_b", "bfp6_b"};
  const auto number = static_cast<uint32_t>(format);
  return number < names.size() ? names[number] : "unknown";
}

std::optional<Entry> with_implied_sizes(Entry entry) {
  if (!checked_mul(checked_mul(entry.dims[1], entry.dims[2]), entry.dims[3])) return std::nullopt;
  const uint64_t k_tiles = is_vector(entry) ? 0 : ceil_div(inputs_of(entry), tile::side);
  const uint64_t n_tiles = is_vector(entry) ? 0 : ceil_div(outputs_of(entry), tile::side);
  const auto tiles = checked_mul(checked_mul(k_tiles, n_tiles), experts_of(entry));
  const auto bytes = is_vector(entry) ? checked_mul(inputs_of(entry), sizeof(float))
                                      : checked_mul(tiles, tile::bytes(format_of(entry)));
  if (!bytes || std::max(k_tiles, n_tiles) > UINT32_MAX) return std::nullopt;

  const bool n_major = layout_of(entry) == tile::Layout::n_major;
  entry.tile_rows = static_cast<uint32_t>(n_major ? k_tiles : n_tiles);
  entry.tile_cols = static_cast<uint32_t>(n_major ? n_tiles : k_tiles);
  entry.byte_count = *bytes;
  return entry;
}

std::string dims_to_string(std::span<const uint64_t> dims) {
  std::string text;
  for (const uint64_t extent : dims) text += fmt::format("{}{}", text.empty() ? "" : " x ", extent);
  return text;
}

Result<Entry> make_entry(std::string_view name, std::span<const uint64_t> dims, Role role,
                         tile::Format format, tile::Layout layout) {
  Entry entry{};
  if (name.empty() || name.size() >= sizeof entry.name || name.find('\0') != name.npos) {
    return fail(Errc::invalid, "tensor {} has a name of {} bytes; FTTW takes 1 to 127, none of them NUL",
                quote(name), name.size());
  }
  if (dims.empty() || dims.size() > max_rank || std::count(dims.begin(), dims.end(), 0) != 0) {
    return fail(Errc::invalid, "tensor {} has shape [{}]; FTTW takes 1 to 4 dimensions, none of them 0",
                quote(name), dims_to_string(dims));
  }
  name.copy(entry.name, name.size());
  entry.role = static_cast<uint32_t>(role);
  entry.n_dims = static_cast<uint32_t>(dims.size());
  std::fill_n(entry.dims, max_rank, 1);
  std::copy(dims.begin(), dims.end(), entry.dims);
  entry.format = static_cast<uint32_t>(is_vector(entry) ? tile::Format::fp32 : format);
  entry.layout = static_cast<uint32_t>(is_vector(entry) ? tile::Layout::source : layout);

  if (is_stack(entry) && dims[1] % tile::side != 0) {
    return fail(Errc::invalid, "the experts of {} have {} outputs each; FTTW needs a multiple of 32",
                quote(name), dims[1]);
  }
  const auto sized = with_implied_sizes(entry);
  if (!sized) return fail(Errc::invalid, "tensor {} is too large: {}", quote(name), dims_to_string(dims));
  return *sized;
}

}  // namespace fttt::fttw
