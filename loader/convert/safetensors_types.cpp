// E4M3, E5M2 and E8M0 are the Open Compute Project's 8-bit formats. The FNUZ variants are AMD's.
#include "loader/convert/safetensors_types.hpp"

#include <array>
#include <cmath>
#include <cstring>

namespace fttt::convert {
namespace {

float finite_fp8(int code, int fraction_bits, int bias) {
  const int exponent = (code & 0x7F) >> fraction_bits, fraction = code & ((1 << fraction_bits) - 1);
  const int significand = exponent == 0 ? 2 * fraction : fraction + (1 << fraction_bits);
  const float magnitude = std::ldexp(static_cast<float>(significand), exponent - bias - fraction_bits);
  return code < 0x80 ? magnitude : -magnitude;
}

float from_e4m3(int code) { return (code & 0x7F) == 0x7F ? NAN : finite_fp8(code, 3, 7); }

float from_e5m2(int code) {
  if ((code & 0x7F) == 0x7C) return code < 0x80 ? INFINITY : -INFINITY;
  return (code & 0x7F) > 0x7C ? NAN : finite_fp8(code, 2, 15);
}

float from_e4m3_fnuz(int code) { return code == 0x80 ? NAN : finite_fp8(code, 3, 8); }
float from_e5m2_fnuz(int code) { return code == 0x80 ? NAN : finite_fp8(code, 2, 16); }
float from_e8m0(int code) { return code == 0xFF ? NAN : std::ldexp(1.0F, code - 127); }

template <float (*value_of)(int)>
void decode_fp8(const std::byte* data, size_t count, float* out) {
  static const auto values = [] {
    std::array<float, 256> table{};
    for (int code = 0; code < 256; ++code) table[code] = value_of(code);
    return table;
  }();
  for (size_t i = 0; i < count; ++i) out[i] = values[std::to_integer<size_t>(data[i])];
}

void narrow_doubles(const std::byte* data, size_t count, float* out) {
  for (size_t i = 0; i < count; ++i) {
    double value = 0;
    std::memcpy(&value, data + i * sizeof value, sizeof value);
    out[i] = static_cast<float>(value);
  }
}

constexpr ElementType plain_type(std::string_view name, uint32_t bytes,
                                 decltype(ElementType::decode) decode = nullptr) {
  return {
      .gguf_number = UINT32_MAX, .name = name, .block_elements = 1, .block_bytes = bytes, .decode = decode};
}

constexpr ElementType plain_types[] = {plain_type("F8_E4M3", 1, decode_fp8<from_e4m3>),
                                       plain_type("F8_E5M2", 1, decode_fp8<from_e5m2>),
                                       plain_type("F8_E4M3FNUZ", 1, decode_fp8<from_e4m3_fnuz>),
                                       plain_type("F8_E5M2FNUZ", 1, decode_fp8<from_e5m2_fnuz>),
                                       plain_type("F8_E8M0", 1, decode_fp8<from_e8m0>),
                                       plain_type("F64", 8, narrow_doubles),
                                       plain_type("BOOL", 1),
                                       plain_type("I8", 1),
                                       plain_type("U8", 1),
                                       plain_type("I16", 2),
                                       plain_type("U16", 2),
                                       plain_type("I32", 4),
                                       plain_type("U32", 4),
                                       plain_type("I64", 8),
                                       plain_type("U64", 8),
                                       plain_type("C64", 8)};

}  // namespace

const ElementType& safetensors_type(std::string_view dtype) {
  static constexpr ElementType unknown = plain_type("unknown", 0);
  if (dtype == "F32" || dtype == "F16" || dtype == "BF16") return *find_element_type(dtype);
  for (const ElementType& type : plain_types) {
    if (type.name == dtype) return type;
  }
  return unknown;
}

}  // namespace fttt::convert
