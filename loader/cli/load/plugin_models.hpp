// The llama.cpp plug-in stages each weight by itself. People see and unload those of one model together.
#pragma once

#include <string>
#include <string_view>

namespace fttt::cli {

// "ggml/5c1e0a77" for a weight of that model, and "ggml/ungrouped" for one that release 0.1.0 staged. Any
// other name is returned unchanged. integrations/ggml/core/shelf.hpp has the forms.
std::string shown_name(std::string_view staged_name);

}  // namespace fttt::cli
