// The ways in which checkpoints store numbers, and how each widens to fp32.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace fttt::convert {

// Every type's block_elements divides this.
inline constexpr uint32_t largest_block_elements = 256;

struct ElementType {
  uint32_t gguf_number;
  std::string_view name;  // As GGUF and safetensors both spell it.
  uint32_t block_elements = 0, block_bytes = 0;
  // Null for a type that is known only by name. `data` needs no alignment.
  void (*decode)(const std::byte* data, size_t blocks, float* out) = nullptr;

  // `elements` is a whole number of blocks.
  uint64_t bytes_of(uint64_t elements) const { return elements / block_elements * block_bytes; }
};

// Null if there is none. Only F32, F16 and BF16 are found by name.
const ElementType* find_element_type(uint32_t gguf_number);
const ElementType* find_element_type(std::string_view name);

}  // namespace fttt::convert
