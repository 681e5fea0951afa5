// GGUF's quantised types, which store a block of small codes with the scales that they share.
#pragma once

#include <span>

#include "loader/convert/element_type.hpp"

namespace fttt::convert {

std::span<const ElementType> gguf_block_types();

// The type of a table of token or expert numbers; null unless `gguf_number` is I32's or I64's. A number that
// fp32 cannot hold exactly decodes as infinity, and so is refused.
const ElementType* find_index_type(uint32_t gguf_number);

}  // namespace fttt::convert
