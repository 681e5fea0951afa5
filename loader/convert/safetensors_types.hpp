// The element types of safetensors: FP8, the wider floats, and those that can only be skipped.
#pragma once

#include "loader/convert/element_type.hpp"

namespace fttt::convert {

// A type that is not known, or whose elements are not whole bytes, has a block_bytes of 0.
const ElementType& safetensors_type(std::string_view dtype);

inline bool is_fp8(const ElementType& type) { return type.name.starts_with("F8_"); }

}  // namespace fttt::convert
