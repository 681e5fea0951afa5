// The vector unit's arithmetic, eight lanes at a time. It follows the portable path step by step, in
// integers, and picks among the special cases at the end.
#include "runtime/fake/tensix/vector_arithmetic.hpp"

#ifdef __x86_64__
#include "runtime/fake/tensix/avx2.hpp"

namespace fttt::fake::tensix {
namespace {

constexpr int32_t sign_bit = fp32::sign, size_bits = ~fp32::sign, infinity_bits = fp32::infinity;
constexpr int32_t leading_bit = fp32::leading_one, nan_bits = fp32::nan;

// These two give 0 for a distance of 32 or more.
FT_AVX2_INLINE Words shifted_left(Words value, Words bits) {
  return Words(_mm256_sllv_epi32(__m256i(value), __m256i(bits)));
}
FT_AVX2_INLINE Words shifted_right(Words value, Words bits) {
  return Words(_mm256_srlv_epi32(__m256i(value), __m256i(bits)));
}

FT_AVX2_INLINE Words exponents_of(Words bits) { return bits >> 23 & fp32::top_exponent; }

FT_AVX2_INLINE Words significands_of(Words bits) {
  return ((bits & (leading_bit - 1)) | leading_bit) & (exponents_of(bits) != 0);
}

// The top 28 of the 48 bits, the lowest being sticky. Halves of 12 bits keep each part within a lane.
FT_AVX2_INLINE Words sticky_products(Words a, Words b) {
  const Words a_high = a >> 12, a_low = a & 0xFFF, b_high = b >> 12, b_low = b & 0xFFF;
  const Words low = a_low * b_low, middle = a_high * b_low + a_low * b_high + (low >> 12);
  const Words lost = (low & 0xFFF) | (middle & 0xFF);
  return ((a_high * b_high << 4) + (middle >> 8)) | ((lost != 0) & 1);
}

FT_AVX2_INLINE Words aligned_terms(Words size, Words shift, Words sign) {
  const Words kept = shifted_right(size, shift);
  const Words term = kept | ((shifted_left(kept, shift) != size) & (kept != 0) & 1);
  return sign != 0 ? -term : term;
}

FT_AVX2_INLINE Words round_sums(Words size, Words exponent) {
  // With no one right after the leading one, the conversion cannot round up to the next power of two.
  const Words width =
      exponents_of(Words(__builtin_convertvector(size & ~(size >> 1), Floats))) - (fp32::bias - 1);
  const Words field = exponent + width - 27;
  const Words wide = shifted_left(size, 30 - width) & 0x3FFF'FFFF;  // 24 bits to keep, and 6 to round away.
  const Words rounded = (wide + 0x1F + (wide >> 6 & 1)) >> 6;
  const Words normal =
      (((field - 1) & fp32::top_exponent) << 23) + (rounded & (field < fp32::top_exponent) & (field > 0));
  const Words tiny = (wide >> 6 == 0xFF'FFFF) & leading_bit;
  return field <= 0 ? tiny : field >= fp32::top_exponent ? Words{} + infinity_bits : normal;
}

FT_AVX2_INLINE Words multiply_add_row(Words a, Words b, Words c) {
  const Words product_sign = (a ^ b) & sign_bit, c_sign = c & sign_bit, zero = product_sign & c_sign;
  const Words c_exponent = exponents_of(c), product_exponent = exponents_of(a) + exponents_of(b) - fp32::bias;
  const Words product = sticky_products(significands_of(a), significands_of(b));

  const Words exponent = larger(product_exponent, c_exponent);
  const Words sum = aligned_terms(product, exponent - product_exponent, product_sign) +
                    aligned_terms(significands_of(c) << 3, exponent - c_exponent, c_sign);
  Words result = sum == 0 ? zero : (sum & sign_bit) | round_sums(larger(sum, -sum), exponent);

  const Words largest_factor = larger(a & size_bits, b & size_bits);
  const Words infinite_factor = largest_factor >= infinity_bits,
              infinite_c = c_exponent == fp32::top_exponent;
  const Words invalid = (larger(largest_factor, c & size_bits) > infinity_bits) |
                        (infinite_factor & ((product == 0) | (infinite_c & (product_sign != c_sign))));
  result = ((product == 0) | (product_exponent < 0)) ? (c_exponent != 0 ? c : zero) : result;
  result =
      (infinite_factor | (product_exponent >= fp32::top_exponent)) ? product_sign | infinity_bits : result;
  result = infinite_c ? c : result;
  return invalid ? Words{} + nan_bits : result;
}

FT_AVX2 Lanes multiply_add_avx2(const Lanes& a, const Lanes& b, const Lanes& c, uint32_t negate) {
  const int32_t a_flip = (negate & sfpu::negate_product) != 0 ? sign_bit : 0;
  const int32_t c_flip = (negate & sfpu::negate_addend) != 0 ? sign_bit : 0;
  Lanes result;
  for (uint32_t lane = 0; lane < sfpu::lanes; lane += sfpu::row_lanes) {
    store(&result[lane], multiply_add_row(load<Words>(&a[lane]) ^ a_flip, load<Words>(&b[lane]),
                                          load<Words>(&c[lane]) ^ c_flip));
  }
  return result;
}

FT_AVX2 void merge_avx2(const Lanes& from, uint32_t lanes, Lanes& to) {
  const Words lane_bits = {1, 2, 4, 8, 16, 32, 64, 128};
  for (uint32_t lane = 0; lane < sfpu::lanes; lane += sfpu::row_lanes) {
    const Words chosen = (lane_bits & static_cast<int32_t>(lanes >> lane)) != 0;
    store(&to[lane], chosen ? load<Words>(&from[lane]) : load<Words>(&to[lane]));
  }
}

}  // namespace
}  // namespace fttt::fake::tensix
#endif

namespace fttt::fake::tensix {

const VectorArithmetic& fastest_vector_arithmetic() {
#ifdef __x86_64__
  static constexpr VectorArithmetic avx2{multiply_add_avx2, merge_avx2};
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return avx2;
#endif
  return portable_vector_arithmetic();
}

}  // namespace fttt::fake::tensix
