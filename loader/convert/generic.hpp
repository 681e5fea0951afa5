// What PyTorch's habits of naming say about a tensor of any family.
#pragma once

#include "loader/artifact/entry.hpp"

namespace fttt::convert {

// "fc" for "layers.0.fc.weight".
std::string_view last_module(std::string_view name);

// The name that this weight's bias would have; empty if it is not the name of a weight.
std::string bias_name(std::string_view weight_name);

// A guess. It is unknown for what has more than two axes, such as a convolution.
fttw::Role generic_role(std::string_view name, size_t rank);

}  // namespace fttt::convert
