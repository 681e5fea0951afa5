// What llama.cpp's tensor names mean, beyond the few that the FTTW format gives roles.
#pragma once

#include <optional>
#include <string_view>

#include "loader/artifact/entry.hpp"

namespace fttt::convert {

// "enc.blk.3.attn_q.weight" is parameter "weight" of module "attn_q" in layer 3 of stack "enc.".
struct GgufName {
  std::string_view stack, module, parameter;
  std::optional<uint64_t> layer;

  static GgufName parse(std::string_view name);
};

struct GgufRole {
  fttw::Role role;
  std::string_view guess = {};  // What to tell the user, if the role is only a guess.
};

// For a tensor of two or more axes. A name that llama.cpp is not known to use gets a guess, unless the file
// names no architecture, or one whose tensors are all known: then the role is unknown.
GgufRole gguf_role(std::string_view architecture, std::string_view name, size_t rank);

// Whether the tensor holds token or expert numbers, and not weights.
bool is_index_table(std::string_view name);

// Whether `word` is one of a list of words with a space between each.
bool is_listed(std::string_view word, std::string_view list);

// Whether we know every tensor and setting of a GGUF architecture.
bool is_known_in_full(std::string_view architecture);

}  // namespace fttt::convert
