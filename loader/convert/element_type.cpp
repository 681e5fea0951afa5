// Block layouts are those of ggml's GGUF types. Every product and sum rounds once, in the order that the
// `gguf` Python package uses, so the results have the same bits.
#include "loader/convert/element_type.hpp"

#include <array>
#include <cmath>
#include <cstring>

#include "runtime/tile/format.hpp"
#include "runtime/tile/half.hpp"

namespace fttt::convert {
namespace {

template <size_t count>
using Codes = std::array<int8_t, count>;

// Takes a block's fields in the order in which they are stored.
class Fields {
 public:
  explicit Fields(const std::byte* block) : next_{block} {}

  template <class T>
  T take() {
    T value;
    std::memcpy(&value, next_, sizeof value);
    next_ += sizeof value;
    return value;
  }

  float half() { return tile::from_fp16(take<uint16_t>()); }

  // `count` codes of `bits` bits. Each `run` bytes hold `run` codes in their lowest bits, the next `run`
  // codes in the bits above, and so on.
  template <size_t count, size_t bits, size_t run>
  Codes<count> codes() {
    Codes<count> codes;
    for (size_t at = 0; at < count;) {
      const auto bytes = take<std::array<uint8_t, run>>();
      for (size_t shift = 0; shift < 8; shift += bits, at += run) {
        for (size_t i = 0; i < run; ++i)
          codes[at + i] = static_cast<int8_t>(bytes[i] >> shift & ((1 << bits) - 1));
      }
    }
    return codes;
  }

 private:
  const std::byte* next_;
};

// Puts `high` above the `low_bits` of `low`, and subtracts the code that stands for zero.
template <size_t count>
Codes<count> joined(Codes<count> low, int low_bits, const Codes<count>& high, int zero) {
  for (size_t i = 0; i < count; ++i) low[i] = static_cast<int8_t>((low[i] | high[i] << low_bits) - zero);
  return low;
}

template <size_t count>
Codes<count> looked_up(Codes<count> codes, const Codes<16>& table) {
  for (int8_t& code : codes) code = table[code];
  return codes;
}

// Adding -0 changes nothing, not even the sign of a zero.
template <size_t count>
void scale_codes(const int8_t* __restrict codes, float* __restrict out, float scale, float offset = -0.0F) {
  for (size_t i = 0; i < count; ++i) out[i] = scale * static_cast<float>(codes[i]) + offset;
}

// A 256-element block whose equal groups each have a small scale of their own.
template <size_t groups>
void scale_groups(const Codes<256>& codes, float* out, float scale, const Codes<groups>& scales) {
  constexpr size_t size = 256 / groups;
  for (size_t g = 0; g < groups; ++g) scale_codes<size>(&codes[g * size], out + g * size, scale * scales[g]);
}

constexpr Codes<16> non_linear_levels = {-127, -104, -83, -65, -49, -35, -22, -10,
                                         1,    13,   25,  38,  53,  69,  89,  113};
constexpr Codes<16> doubled_e2m1_levels = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

void decode_q4_0(Fields block, float* out) {
  const float scale = block.half();
  scale_codes<32>(joined(block.codes<32, 4, 16>(), 4, {}, 8).data(), out, scale);
}

void decode_q4_1(Fields block, float* out) {
  const float scale = block.half(), offset = block.half();
  scale_codes<32>(block.codes<32, 4, 16>().data(), out, scale, offset);
}

void decode_q5_0(Fields block, float* out) {
  const float scale = block.half();
  const auto high = block.codes<32, 1, 1>();
  scale_codes<32>(joined(block.codes<32, 4, 16>(), 4, high, 16).data(), out, scale);
}

void decode_q5_1(Fields block, float* out) {
  const float scale = block.half(), offset = block.half();
  const auto high = block.codes<32, 1, 1>();
  scale_codes<32>(joined(block.codes<32, 4, 16>(), 4, high, 0).data(), out, scale, offset);
}

void decode_q8_0(Fields block, float* out) {
  const float scale = block.half();
  scale_codes<32>(block.take<Codes<32>>().data(), out, scale);
}

void decode_q2_k(Fields block, float* out) {
  const auto scales_then_minima = block.codes<32, 4, 16>();
  const auto codes = block.codes<256, 2, 32>();
  const float scale = block.half(), minimum = block.half();
  for (size_t g = 0; g < 16; ++g) {
    scale_codes<16>(&codes[g * 16], out + g * 16, scale * scales_then_minima[g],
                    -(minimum * scales_then_minima[16 + g]));
  }
}

void decode_q3_k(Fields block, float* out) {
  const auto high = block.codes<256, 1, 32>();
  const auto codes = joined(block.codes<256, 2, 32>(), 2, high, 4);
  const auto low_scales = block.codes<16, 4, 8>();
  const auto scales = joined(low_scales, 4, block.codes<16, 2, 4>(), 32);
  scale_groups(codes, out, block.half(), scales);
}

// Q4_K and Q5_K. Their 12 bytes of 6-bit scales and minima: bytes 0-3 hold the first four scales and 4-7 the
// first four minima, topped by the high bits of the last four, whose low bits are the halves of bytes 8-11.
template <bool has_fifth_bit>
void decode_q4_or_q5_k(Fields block, float* out) {
  const float scale = block.half(), minimum = block.half();
  const auto packed = block.take<std::array<uint8_t, 12>>();
  const auto high = has_fifth_bit ? block.codes<256, 1, 32>() : Codes<256>{};
  const auto codes = joined(block.codes<256, 4, 32>(), 4, high, 0);
  for (size_t g = 0; g < 8; ++g) {
    const int group_scale = g < 4 ? packed[g] & 63 : (packed[g - 4] >> 6) << 4 | (packed[g + 4] & 15);
    const int group_minimum = g < 4 ? packed[g + 4] & 63 : (packed[g] >> 6) << 4 | packed[g + 4] >> 4;
    scale_codes<32>(&codes[g * 32], out + g * 32, scale * group_scale, -(minimum * group_minimum));
  }
}

void decode_q6_k(Fields block, float* out) {
  const auto low = block.codes<256, 4, 64>();
  const auto codes = joined(low, 4, block.codes<256, 2, 32>(), 32);
  const auto scales = block.take<Codes<16>>();
  scale_groups(codes, out, block.half(), scales);
}

void decode_iq4_nl(Fields block, float* out) {
  const float scale = block.half();
  scale_codes<32>(looked_up(block.codes<32, 4, 16>(), non_linear_levels).data(), out, scale);
}

void decode_iq4_xs(Fields block, float* out) {
  const float scale = block.half();
  const auto high_scales = block.codes<8, 2, 1>();
  const auto scales = joined(block.codes<8, 4, 1>(), 4, high_scales, 32);
  scale_groups(looked_up(block.codes<256, 4, 16>(), non_linear_levels), out, scale, scales);
}

void decode_mxfp4(Fields block, float* out) {
  const float halved_scale = std::ldexp(0.5F, block.take<uint8_t>() - 127);
  scale_codes<32>(looked_up(block.codes<32, 4, 16>(), doubled_e2m1_levels).data(), out, halved_scale);
}

template <uint32_t elements, uint32_t bytes, void decode_block(Fields, float*)>
constexpr ElementType quantised(uint32_t gguf_number, std::string_view name) {
  return {gguf_number, name, elements, bytes, [](const std::byte* data, size_t blocks, float* out) {
            for (size_t i = 0; i < blocks; ++i) decode_block(Fields{data + i * bytes}, out + i * elements);
          }};
}

template <float widen(uint16_t)>
void decode_16_bit(const std::byte* data, size_t count, float* __restrict out) {
  constexpr size_t group = 16;  // A loop of fixed length is one that the compiler vectorises.
  Fields fields{data};
  for (; count >= group; count -= group, out += group) {
    const auto stored = fields.take<std::array<uint16_t, group>>();
    for (size_t i = 0; i < group; ++i) out[i] = widen(stored[i]);
  }
  for (size_t i = 0; i < count; ++i) out[i] = widen(fields.take<uint16_t>());
}

void decode_f32(const std::byte* data, size_t count, float* out) {
  std::memcpy(out, data, count * sizeof *out);
}

constexpr ElementType element_types[] = {
    {0, "F32", 1, 4, decode_f32},
    {1, "F16", 1, 2, decode_16_bit<tile::from_fp16>},
    {30, "BF16", 1, 2, decode_16_bit<tile::from_bf16>},
    quantised<32, 18, decode_q4_0>(2, "Q4_0"),
    quantised<32, 20, decode_q4_1>(3, "Q4_1"),
    quantised<32, 22, decode_q5_0>(6, "Q5_0"),
    quantised<32, 24, decode_q5_1>(7, "Q5_1"),
    quantised<32, 34, decode_q8_0>(8, "Q8_0"),
    quantised<256, 84, decode_q2_k>(10, "Q2_K"),
    quantised<256, 110, decode_q3_k>(11, "Q3_K"),
    quantised<256, 144, decode_q4_or_q5_k<false>>(12, "Q4_K"),
    quantised<256, 176, decode_q4_or_q5_k<true>>(13, "Q5_K"),
    quantised<256, 210, decode_q6_k>(14, "Q6_K"),
    quantised<32, 18, decode_iq4_nl>(20, "IQ4_NL"),
    quantised<256, 136, decode_iq4_xs>(23, "IQ4_XS"),
    quantised<32, 17, decode_mxfp4>(39, "MXFP4"),
    // clang-format off
    {9, "Q8_1"},        {15, "Q8_K"},     {16, "IQ2_XXS"},
    {17, "IQ2_XS"},     {18, "IQ3_XXS"},    {19, "IQ1_S"},      {21, "IQ3_S"},    {22, "IQ2_S"},
    {24, "I8"},         {25, "I16"},        {26, "I32"},        {27, "I64"},      {28, "F64"},
    {29, "IQ1_M"},      {31, "Q4_0_4_4"},   {32, "Q4_0_4_8"},   {33, "Q4_0_8_8"}, {34, "TQ1_0"},
    {35, "TQ2_0"},      {36, "IQ4_NL_4_4"}, {37, "IQ4_NL_4_8"}, {38, "IQ4_NL_8_8"},
    {40, "NVFP4"},      {41, "Q1_0"},
    // clang-format on
};

}  // namespace

const ElementType* find_element_type(uint32_t gguf_number) {
  for (const ElementType& type : element_types) {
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

std::string decodable_type_names() {
  std::string names;
  for (const ElementType& type : element_types) {
    if (type.decode != nullptr) names.append(names.empty() ? "" : ", ").append(type.name);
  }
  return names;
}

}  // namespace fttt::convert
