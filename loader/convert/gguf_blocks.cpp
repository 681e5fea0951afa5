// Block layouts are those of ggml's GGUF types. Every product and sum is exact, or rounds in the order that
// the `gguf` Python package uses, so the results have the same bits.
#include "loader/convert/gguf_blocks.hpp"

#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>

#include "loader/convert/gguf_code_books.hpp"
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

// Four scales in E4M3 without its sign, whose NaN stands for zero.
void decode_nvfp4(Fields block, float* out) {
  static constexpr auto halved_scales = [] {
    std::array<float, 256> scales{};
    for (int byte = 0; byte < 256; ++byte) {
      const int exponent = byte >> 3 & 15, fraction = byte & 7;
      const int units = exponent == 0 ? fraction : (8 + fraction) << (exponent - 1);
      scales[byte] = byte == 0x7F ? 0 : static_cast<float>(units) * 0x1p-10F;
    }
    return scales;
  }();
  const auto scales = block.take<std::array<uint8_t, 4>>();
  const auto codes = looked_up(block.codes<64, 4, 8>(), doubled_e2m1_levels);
  for (size_t g = 0; g < 4; ++g) scale_codes<16>(&codes[g * 16], out + g * 16, halved_scales[scales[g]]);
}

// Each of `run` bytes is a fraction of 256 whose base-3 digits are codes. All first digits come first.
template <size_t run, size_t digits>
int8_t* take_ternary(Fields& block, int8_t* __restrict codes) {
  auto fractions = block.take<std::array<uint8_t, run>>();
  for (size_t digit = 0; digit < digits; ++digit, codes += run) {
    for (size_t i = 0; i < run; ++i) {
      const auto tripled = static_cast<uint16_t>(fractions[i] * 3);
      codes[i] = static_cast<int8_t>((tripled >> 8) - 1);
      fractions[i] = static_cast<uint8_t>(tripled);
    }
  }
  return codes;
}

void decode_tq1_0(Fields block, float* out) {
  Codes<256> codes;
  int8_t* next = take_ternary<32, 5>(block, codes.data());
  next = take_ternary<16, 5>(block, next);
  take_ternary<4, 4>(block, next);
  scale_codes<256>(codes.data(), out, block.half());
}

void decode_tq2_0(Fields block, float* out) {
  const auto codes = joined(block.codes<256, 2, 32>(), 2, {}, 1);
  scale_codes<256>(codes.data(), out, block.half());
}

// The remaining types give one number for a run of four or eight codes. A run is handled as one integer, with
// a byte for each code.
static_assert(std::endian::native == std::endian::little);

// The runs that a code book's entries stand for.
template <class Run, size_t entries, size_t levels>
constexpr std::array<Run, entries> runs_of(const std::array<uint16_t, entries>& book,
                                           const Codes<levels>& level_values) {
  constexpr size_t bits = std::bit_width(levels - 1);
  std::array<Run, entries> runs{};
  for (size_t entry = 0; entry < entries; ++entry) {
    Run run = 0;
    for (size_t i = 0, digits = book[entry]; i < sizeof(Run); ++i, digits >>= bits)
      run |= Run{static_cast<uint8_t>(level_values[digits % (1 << bits)])} << 8 * i;
    runs[entry] = run;
  }
  return runs;
}

// A code book with an entry for every byte.
constexpr auto every_byte = [] {
  std::array<uint16_t, 256> book{};
  std::iota(book.begin(), book.end(), 0);
  return book;
}();

template <class Run, size_t count>
auto codes_of(const std::array<Run, count>& runs) {
  return std::bit_cast<Codes<count * sizeof(Run)>>(runs);
}

void decode_q1_0(Fields block, float* out) {
  static constexpr auto book = runs_of<uint64_t>(every_byte, Codes<2>{-1, 1});
  const float scale = block.half();
  std::array<uint64_t, 16> runs;
  for (uint64_t& run : runs) run = book[block.take<uint8_t>()];
  scale_codes<128>(codes_of(runs).data(), out, scale);
}

void decode_q2_0(Fields block, float* out) {
  static constexpr auto book = runs_of<uint32_t>(every_byte, Codes<4>{-1, 0, 1, 2});
  const float scale = block.half();
  std::array<uint32_t, 16> runs;
  for (uint32_t& run : runs) run = book[block.take<uint8_t>()];
  scale_codes<64>(codes_of(runs).data(), out, scale);
}

// Negates code i if bit i of `signs` is set. No code is zero, so nothing carries into the next byte.
uint64_t with_signs(uint64_t run, uint8_t signs) {
  static constexpr auto masks = runs_of<uint64_t>(every_byte, Codes<2>{0, -1});
  return (run ^ masks[signs]) + (masks[signs] & 0x0101'0101'0101'0101);
}

// Only seven signs are stored. The eighth makes the number of negative codes even.
uint64_t with_seven_signs(uint64_t run, uint32_t stored) {
  const uint32_t signs = stored & 127;
  return with_signs(run, static_cast<uint8_t>(signs | __builtin_parity(signs) << 7));
}

// An IQ type's group scale s stands for 2s + 1.
template <size_t groups>
void scale_runs(const std::array<uint64_t, 32>& runs, float* out, float scale, Codes<groups> scales) {
  for (int8_t& group_scale : scales) group_scale = static_cast<int8_t>(2 * group_scale + 1);
  scale_groups(codes_of(runs), out, scale, scales);
}

// Each group of 32 has four entries, then a word of four sets of seven signs topped by the group's scale.
void decode_iq2_xxs(Fields block, float* out) {
  static constexpr auto book = runs_of<uint64_t>(code_books::iq2_xxs, code_books::iq2_levels);
  const float scale = block.half();
  std::array<uint64_t, 32> runs;
  Codes<8> scales;
  for (size_t g = 0; g < 8; ++g) {
    const auto entries = block.take<std::array<uint8_t, 4>>();
    const auto word = block.take<uint32_t>();
    for (size_t i = 0; i < 4; ++i) runs[4 * g + i] = with_seven_signs(book[entries[i]], word >> 7 * i);
    scales[g] = static_cast<int8_t>(word >> 28);
  }
  scale_runs(runs, out, scale / 8, scales);
}

void decode_iq2_xs(Fields block, float* out) {
  static constexpr auto book = runs_of<uint64_t>(code_books::iq2_xs, code_books::iq2_levels);
  const float scale = block.half();
  std::array<uint64_t, 32> runs;
  for (uint64_t& run : runs) {
    const auto signs_and_entry = block.take<uint16_t>();
    run = with_seven_signs(book[signs_and_entry & 511], signs_and_entry >> 9);
  }
  scale_runs(runs, out, scale / 8, block.codes<16, 4, 1>());
}

void decode_iq2_s(Fields block, float* out) {
  static constexpr auto book = runs_of<uint64_t>(code_books::iq2_s, code_books::iq2_levels);
  const float scale = block.half();
  const auto low = block.take<std::array<uint8_t, 32>>(), signs = block.take<std::array<uint8_t, 32>>();
  auto high = block.take<uint64_t>();
  std::array<uint64_t, 32> runs;
  for (size_t i = 0; i < 32; ++i, high >>= 2) runs[i] = with_signs(book[(high & 3) << 8 | low[i]], signs[i]);
  scale_runs(runs, out, scale / 8, block.codes<16, 4, 1>());
}

// All 64 entries come first, then a word for each group as in IQ2_XXS.
void decode_iq3_xxs(Fields block, float* out) {
  static constexpr auto book = runs_of<uint32_t>(code_books::iq3_xxs, code_books::iq3_xxs_levels);
  const float scale = block.half();
  const auto entries = block.take<std::array<uint8_t, 64>>();
  std::array<uint64_t, 32> runs;
  Codes<8> scales;
  for (size_t g = 0; g < 8; ++g) {
    const auto word = block.take<uint32_t>();
    for (size_t i = 0, at = 8 * g; i < 4; ++i, at += 2) {
      const uint64_t run = book[entries[at]] | uint64_t{book[entries[at + 1]]} << 32;
      runs[4 * g + i] = with_seven_signs(run, word >> 7 * i);
    }
    scales[g] = static_cast<int8_t>(word >> 28);
  }
  scale_runs(runs, out, scale / 4, scales);
}

void decode_iq3_s(Fields block, float* out) {
  static constexpr auto book = runs_of<uint32_t>(code_books::iq3_s, code_books::iq3_s_levels);
  const float scale = block.half();
  const auto low = block.take<std::array<uint8_t, 64>>();
  auto high = block.take<uint64_t>();
  std::array<uint64_t, 32> runs;
  for (size_t i = 0; i < 32; ++i, high >>= 2) {
    const uint64_t first = book[(high & 1) << 8 | low[2 * i]],
                   second = book[(high & 2) << 7 | low[2 * i + 1]];
    runs[i] = with_signs(first | second << 32, block.take<uint8_t>());
  }
  scale_runs(runs, out, scale, block.codes<8, 4, 1>());
}

// IQ1 adds an eighth to all the levels of a run, or takes one away. These runs count in eighths.
template <int shift>
constexpr auto iq1_runs = [] {
  auto levels = code_books::iq1_levels;
  for (int8_t& level : levels) level = static_cast<int8_t>(8 * level + shift);
  return runs_of<uint64_t>(code_books::iq1, levels);
}();

// A group's word holds, from the top: the shift's sign, the scale, and the high three bits of four entries.
void decode_iq1_s(Fields block, float* out) {
  const float scale = block.half();
  const auto low = block.take<std::array<uint8_t, 32>>();
  std::array<uint64_t, 32> runs;
  Codes<8> scales;
  for (size_t g = 0; g < 8; ++g) {
    const auto word = block.take<uint16_t>();
    const auto& book = word >> 15 != 0 ? iq1_runs<-1> : iq1_runs<1>;
    for (size_t i = 0; i < 4; ++i) runs[4 * g + i] = book[(word >> 3 * i & 7) << 8 | low[4 * g + i]];
    scales[g] = static_cast<int8_t>(word >> 12 & 7);
  }
  scale_runs(runs, out, scale / 8, scales);
}

// Each run has four bits for its shift's sign and its entry's high bits. Each of the last four words holds
// four 3-bit scales, topped by a quarter of the block's scale.
void decode_iq1_m(Fields block, float* out) {
  static constexpr std::array books = {&iq1_runs<1>, &iq1_runs<-1>};
  const auto low = block.take<std::array<uint8_t, 32>>();
  const auto high = block.codes<32, 4, 1>();
  std::array<uint64_t, 32> runs;
  for (size_t i = 0; i < 32; ++i) runs[i] = (*books[high[i] >> 3])[(high[i] & 7) << 8 | low[i]];
  Codes<16> scales;
  uint16_t scale_bits = 0;
  for (size_t w = 0; w < 4; ++w) {
    const auto word = block.take<uint16_t>();
    for (size_t i = 0; i < 4; ++i) scales[4 * w + i] = static_cast<int8_t>(word >> 3 * i & 7);
    scale_bits |= (word >> 12) << 4 * w;
  }
  scale_runs(runs, out, tile::from_fp16(scale_bits) / 8, scales);
}

template <uint32_t elements, uint32_t bytes, void decode_block(Fields, float*)>
constexpr ElementType quantised(uint32_t gguf_number, std::string_view name) {
  return {gguf_number, name, elements, bytes, [](const std::byte* data, size_t blocks, float* out) {
            for (size_t i = 0; i < blocks; ++i) decode_block(Fields{data + i * bytes}, out + i * elements);
          }};
}

constexpr ElementType block_types[] = {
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
    quantised<64, 36, decode_nvfp4>(40, "NVFP4"),
    quantised<256, 50, decode_iq1_s>(19, "IQ1_S"),
    quantised<256, 56, decode_iq1_m>(29, "IQ1_M"),
    quantised<256, 66, decode_iq2_xxs>(16, "IQ2_XXS"),
    quantised<256, 74, decode_iq2_xs>(17, "IQ2_XS"),
    quantised<256, 82, decode_iq2_s>(22, "IQ2_S"),
    quantised<256, 98, decode_iq3_xxs>(18, "IQ3_XXS"),
    quantised<256, 110, decode_iq3_s>(21, "IQ3_S"),
    quantised<256, 54, decode_tq1_0>(34, "TQ1_0"),
    quantised<256, 66, decode_tq2_0>(35, "TQ2_0"),
    quantised<128, 18, decode_q1_0>(41, "Q1_0"),
    quantised<64, 18, decode_q2_0>(42, "Q2_0"),
    // No model keeps its weights in these.
    {24, "I8"},
    {25, "I16"},
    {26, "I32"},
    {27, "I64"},
    {28, "F64"},
    // ggml makes these two only while it computes.
    {9, "Q8_1"},
    {15, "Q8_K"},
    // Rows interleaved for one processor, which llama.cpp no longer reads or writes.
    {31, "Q4_0_4_4"},
    {32, "Q4_0_4_8"},
    {33, "Q4_0_8_8"},
    {36, "IQ4_NL_4_4"},
    {37, "IQ4_NL_4_8"},
    {38, "IQ4_NL_8_8"},
};

template <class Integer>
void decode_index(Fields block, float* out) {
  constexpr Integer largest = 1 << 24;
  const auto index = block.take<Integer>();
  *out = index < -largest || index > largest ? INFINITY : static_cast<float>(index);
}

constexpr ElementType index_types[] = {quantised<1, 4, decode_index<int32_t>>(26, "I32"),
                                       quantised<1, 8, decode_index<int64_t>>(27, "I64")};

}  // namespace

const ElementType* find_index_type(uint32_t gguf_number) {
  for (const ElementType& type : index_types) {
    if (type.gguf_number == gguf_number) return &type;
  }
  return nullptr;
}

std::span<const ElementType> gguf_block_types() { return block_types; }

}  // namespace fttt::convert
