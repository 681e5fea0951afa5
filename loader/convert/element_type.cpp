#include "loader/convert/element_type.hpp"

#include <array>
#include <cstring>

#include "loader/convert/gguf_blocks.hpp"
#include "runtime/tile/format.hpp"
#include "runtime/tile/half.hpp"

namespace fttt::convert {
namespace {

template <float widen(uint16_t)>
void decode_16_bit(const std::byte* data, size_t count, float* __restrict out) {
  constexpr size_t group = 16;  // A loop of fixed length is one that the compiler vectorises.
  std::array<uint16_t, group> stored;
  for (; count >= group; count -= group, out += group, data += sizeof stored) {
    std::memcpy(stored.data(), data, sizeof stored);
    for (size_t i = 0; i < group; ++i) out[i] = widen(stored[i]);
  }
  std::memcpy(stored.data(), data, count * sizeof(uint16_t));
  for (size_t i = 0; i < count; ++i) out[i] = widen(stored[i]);
}

void decode_f32(const std::byte* data, size_t count, float* out) {
  std::memcpy(out, data, count * sizeof *out);
}

constexpr ElementType element_types[] = {
    {0, "F32", 1, 4, decode_f32},
    {1, "F16", 1, 2, decode_16_bit<tile::from_fp16>},
    {30, "BF16", 1, 2, decode_16_bit<tile::from_bf16>},
};

}  // namespace

const ElementType* find_element_type(uint32_t gguf_number) {
  for (const ElementType& type : element_types) {
    if (type.gguf_number == gguf_number) return &type;
  }
  for (const ElementType& type : gguf_block_types()) {
    if (type.gguf_number == gguf_number) return &type;
  }
  return nullptr;
}

const ElementType* find_element_type(std::string_view name) {
  for (const ElementType& type : element_types) {
    if (type.name == name) return &type;
  }
  return nullptr;
}

}  // namespace fttt::convert
