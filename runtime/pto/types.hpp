// PTO's element types, size codes and fault kinds. Source: tile-data-types.asl, tile-allocation.asl.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace fttt::pto {

// Valued by their five-bit codes.
enum class DType : uint8_t {
  fp64 = 0,
  fp32,
  tf32,
  hf32,
  fp16,
  bf16,
  hif8,
  e4m3,
  e5m2,
  e3m2,
  e2m3,
  e2m1x2,
  e1m2x2,
  e8m0,
  hif4x2,
  s64 = 16,
  s32,
  s16,
  s8,
  s4x2,
  u64 = 24,
  u32,
  u16,
  u8,
  u4x2,
};

inline constexpr uint32_t dtype_none = 31;

// Empty for a reserved code and for DTYPE_NONE.
std::optional<DType> dtype_of(std::optional<uint32_t> code);
bool dtype_field_valid(uint32_t code);
std::string_view name_of(DType dtype);
uint32_t bits_of(DType dtype);
// What an input of a plain matrix operation is summed in; empty if it cannot be such an input.
std::optional<DType> accumulator_of(DType dtype);
bool is_mx_input(DType dtype);
bool has_mx_scale(DType dtype);

// A predicate tile has one bit for each element.
enum class Layout : uint8_t { row_major, column_major, zn, nz, m16, m32, n8, predicate };
enum class Location : uint8_t { vector, matrix, memory, any };

std::string_view name_of(Layout layout);
constexpr bool is_cube(Layout layout) {
  return layout == Layout::m16 || layout == Layout::m32 || layout == Layout::n8;
}

inline constexpr uint32_t cell_bytes = 128;
inline constexpr uint32_t max_tile_bytes = 64 * 1024;
inline constexpr uint32_t pool_bytes = 256 * 1024;
inline constexpr uint32_t max_extent = 65535;
inline constexpr uint32_t hands = 4;
inline constexpr uint32_t slots_per_hand = 16;
inline constexpr uint32_t max_size_code = 12;

// Empty for code 0 and the reserved codes.
constexpr std::optional<uint32_t> size_code_bytes(uint32_t code) {
  if (code < 1 || code > max_size_code) return std::nullopt;
  return cell_bytes << (code - 1);
}

// The smallest code that holds `bytes`, or the largest code if none does.
constexpr uint32_t size_code_for(uint64_t bytes) {
  uint32_t code = 1;
  while (code < max_size_code && (cell_bytes << (code - 1)) < bytes) ++code;
  return code;
}

enum class Fault : uint8_t { none, illegal_instruction, bundle_control, tile_legality, tile_allocation };

std::string_view name_of(Fault fault);

}  // namespace fttt::pto
