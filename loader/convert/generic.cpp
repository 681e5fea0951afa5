#include "loader/convert/generic.hpp"

#include <algorithm>
#include <cctype>

namespace fttt::convert {
namespace {

bool names_a_table(std::string_view module) {
  constexpr std::string_view endings[] = {"embeddings", "embedding", "embed", "embd", "emb"};
  constexpr std::string_view wholes[] = {
      "wte", "wpe", "shared", "embed_tokens", "embed_positions", "embed_in", "relative_attention_bias"};
  return std::ranges::count(wholes, module) != 0 ||
         std::ranges::any_of(endings, [&](std::string_view ending) { return module.ends_with(ending); });
}

}  // namespace

std::string_view last_module(std::string_view name) {
  if (name.ends_with(".weight") || name.ends_with(".kernel")) name = name.substr(0, name.rfind('.'));
  return name.substr(name.rfind('.') + 1);
}

std::string bias_name(std::string_view weight_name) {
  for (const std::string_view ending : {"weight", "kernel"}) {
    if (weight_name.ends_with(ending))
      return std::string{weight_name.substr(0, weight_name.size() - ending.size())} + "bias";
  }
  return "";
}

fttw::Role generic_role(std::string_view name, size_t rank) {
  using fttw::Role;
  if (name.ends_with("bias")) return Role::bias;
  std::string module{last_module(name)};
  std::ranges::transform(module, module.begin(), [](unsigned char c) { return std::tolower(c); });
  if (module.find("norm") != module.npos || module == "ln" || module.starts_with("ln_")) return Role::norm;
  if (rank != 2) return Role::unknown;
  if (names_a_table(module)) return Role::embedding;
  return module == "lm_head" ? Role::lm_head : Role::projection;
}

}  // namespace fttt::convert
