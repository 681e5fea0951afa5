// GGUF's quantised types, which store a block of small codes with the scales that they share.
#pragma once

#include <span>

#include "loader/convert/element_type.hpp"

namespace fttt::convert {

std::span<const ElementType> gguf_block_types();

}  // namespace fttt::convert
