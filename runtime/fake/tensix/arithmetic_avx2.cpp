// The arithmetic with AVX2 and FMA.
//
// A float that stands at 1.5 x 2^23 units can hold only whole units, so each FMA onto it multiplies, aligns,
// rounds and adds as the matrix unit does. Activations are scaled by 1 + 2^-16 to send ties away from zero.
// That is exact while exponent fields are zero or in 72..182; rows with any other take the portable path.
#include "runtime/fake/tensix/arithmetic.hpp"

#ifdef __x86_64__
#include <bit>
#include <cstring>

#include "runtime/fake/tensix/avx2.hpp"

namespace fttt::fake::tensix {
namespace {

// Joins 16-bit lanes into words. Part 0 is lanes 0..3 and 8..11, and part 1 the rest: AVX2's cheap order.
FT_AVX2_INLINE Words join(Halves high, Halves low, int part) {
  return Words(part == 0 ? _mm256_unpacklo_epi16(__m256i(low), __m256i(high))
                         : _mm256_unpackhi_epi16(__m256i(low), __m256i(high)));
}

// Turns two vectors in the order of join() into the first or second eight lanes, and back.
FT_AVX2_INLINE Words reorder(Words a, Words b, int part) {
  return Words(part == 0 ? _mm256_permute2x128_si256(__m256i(a), __m256i(b), 0x20)
                         : _mm256_permute2x128_si256(__m256i(a), __m256i(b), 0x31));
}

// Converting the magnitude to a float normalises it.
FT_AVX2_INLINE Halves widen_row(uint8_t shared_exponent, Halves codes) {
  const Halves magnitude = codes & 0x7F;
  const auto first = Words(__builtin_convertvector(join(Halves{}, magnitude, 0), Floats)) >> 16;
  const auto second = Words(__builtin_convertvector(join(Halves{}, magnitude, 1), Floats)) >> 16;
  const auto rescale = _mm256_set1_epi16(static_cast<int16_t>((shared_exponent - 133) * 128));
  const auto scaled = Halves(_mm256_add_epi16(_mm256_packus_epi32(__m256i(first), __m256i(second)), rescale));
  const Halves negative = codes > 0x7F;
  return (magnitude == 0 ? negative & 0x7F80 : scaled & 0x7FFF) | (negative & INT16_MIN);
}

FT_AVX2 void widen_bfp8_avx2(const uint8_t* exponents, const uint8_t* codes, SrcRow* out, uint32_t rows) {
  for (uint32_t row = 0; row < rows; ++row, codes += row_datums) {
    store(&out[row], widen_row(exponents[row], Halves(_mm256_cvtepu8_epi16(load<__m128i>(codes)))));
  }
}

FT_AVX2 void widen_bfp4_avx2(const uint8_t* exponents, const uint8_t* codes, SrcRow* out, uint32_t rows) {
  for (uint32_t row = 0; row < rows; ++row, codes += row_datums / 2) {
    const auto pairs = Words(_mm256_cvtepu8_epi32(_mm_cvtsi64_si128(load<int64_t>(codes))));
    store(&out[row], widen_row(exponents[row], Halves(pairs << 4 | pairs << 16) & 0xF0));
  }
}

struct Operands {
  Halves value;         // With denormals made zero.
  Halves exponent;      // For zero, too low to be the largest of any group.
  Halves out_of_range;  // All ones in such a lane.
};

FT_AVX2_INLINE Operands classify(const SrcRow& row) {
  const auto raw = load<Halves>(&row);
  const Halves field = raw >> 7 & 0xFF;
  const Halves zero = field == 0;
  return {raw & ~zero, field | (zero & -1024), ((field < 72) & ~zero) | (field > 182)};
}

FT_AVX2_INLINE bool any(Halves lanes) { return _mm256_movemask_epi8(__m256i(lanes)) != 0; }

// The value of the significand's high bits, or of the low ones that `high_bits` leaves out.
FT_AVX2_INLINE Floats slice_of(Halves value, int16_t high_bits, bool low, int part) {
  const auto high = Floats(join(value & high_bits, Halves{}, part));
  return low ? Floats(join(value, Halves{}, part)) - high : high;
}

FT_AVX2 void prepare_face(const SrcRow* weights, FaceCache& cache) {
  constexpr int16_t high_bits = ~7;
  Halves out_of_range{};
  for (uint32_t k = 0; k < face_rows; ++k) {
    const Operands row = classify(weights[k]);
    out_of_range |= row.out_of_range;
    store(cache.exponent[k], row.exponent);
#pragma GCC unroll 2
    for (int part = 0; part < 2; ++part) {
      store(&cache.slice[0][k][8 * part], slice_of(row.value, high_bits, false, part));
      store(&cache.slice[1][k][8 * part], slice_of(row.value, high_bits, true, part));
    }
  }
  cache.state = any(out_of_range) ? FaceCache::State::out_of_range : FaceCache::State::ready;
}

struct Terms {
  Words twice;  // The significand, with a bit to round by.
  Words exponent;
};

FT_AVX2_INLINE Words align_ties_up(const Terms& terms, Words exponent) {
  return (Words(_mm256_srav_epi32(__m256i(terms.twice), __m256i(exponent - terms.exponent))) + 1) >> 1;
}

FT_AVX2_INLINE Words with_sign(Words value, Words sign) {
  return Words(_mm256_sign_epi32(__m256i(value), __m256i(sign)));
}

FT_AVX2_INLINE Words accumulate_lanes(Words dst, const Terms& first, const Terms& second) {
  constexpr int32_t fraction = 0x7F'FFFF, infinity = 0x7F80'0000;
  const Words old_exponent = dst >> 23 & 0xFF;
  const Terms old{with_sign(((dst & fraction) | (fraction + 1)) << 1, old_exponent), old_exponent};
  const Words exponent = larger(larger(first.exponent, second.exponent), old_exponent);
  const Words total = align_ties_up(first, exponent) + align_ties_up(second, exponent) +
                      with_sign(align_ties_up(old, exponent), dst);

  // Where conversion has to round, an extra low bit sends ties away from zero.
  const Words size = with_sign(total, total);
  const auto rounded = Words(__builtin_convertvector(size * 2 - (size > 0xFF'FFFF), Floats));
  const Words field = (rounded >> 23) + exponent - 151;
  const Words bits = field > 254 ? Words{} + infinity : (rounded & fraction) | (field & 0xFF) << 23;
  return (bits | (total & INT32_MIN)) & (field > 0) & (size > 0);
}

// A row of SrcB, ready to broadcast, in the order of join().
struct Activations {
  float slice[row_datums];
  int32_t exponent_twice[row_datums];

  static constexpr uint32_t place(uint32_t k) { return (k & 3) | (k & 4) << 1 | (k & 8) >> 1; }
};

// Inlined into a loop over rows, it would make GCC copy the whole face to the stack first.
FT_AVX2 [[gnu::noinline]] void sum_groups(const BlockProduct& product, const Activations& x,
                                          Terms (&sums)[2][2]) {
  const auto& weights = product.cache->slice[product.phase & 1];
  const Halves bias = Halves{} + static_cast<int16_t>(phase_bias[product.phase]);
#pragma GCC unroll 2
  for (uint32_t group = 0; group < 2; ++group) {
    Halves largest = bias;
#pragma GCC unroll 8
    for (uint32_t k = 8 * group; k < 8 * group + 8; ++k) {
      const auto x_exponent = Halves(_mm256_set1_epi32(x.exponent_twice[Activations::place(k)]));
      largest = larger(largest, load<Halves>(product.cache->exponent[k]) + x_exponent);
    }
#pragma GCC unroll 2
    for (int part = 0; part < 2; ++part) {
      const Words exponent = join(Halves{}, largest - bias, part);
      const Words origin = (exponent + 13) << 23 | 0x40'0000;
      auto sum = Floats(origin);
#pragma GCC unroll 8
      for (uint32_t k = 8 * group; k < 8 * group + 8; ++k) {
        sum = _mm256_fmadd_ps(load<Floats>(&weights[k][8 * part]),
                              _mm256_set1_ps(x.slice[Activations::place(k)]), sum);
      }
      sums[part][group] = {(Words(sum) - origin) * (1 << 14), exponent};
    }
  }
}

// Three short loops, so that the processor overlaps the rows' long chains of dependent steps.
FT_AVX2 void multiply_avx2(const BlockProduct& product) {
  if (product.cache->state == FaceCache::State::stale) prepare_face(product.weights, *product.cache);
  uint32_t slow_rows = product.cache->state == FaceCache::State::ready ? 0 : product.row_mask;

  alignas(32) Activations x[hw::tensix::block_rows];
  for (uint32_t rows = product.row_mask; rows != 0; rows &= rows - 1) {
    constexpr int16_t high_bits = ~1;
    constexpr float ties_away = 1 + 0x1p-16F;
    const int row = std::countr_zero(rows);
    const Operands operands = classify(product.activations[row]);
    if (any(operands.out_of_range)) slow_rows |= 1U << row;
#pragma GCC unroll 2
    for (int part = 0; part < 2; ++part) {
      store(&x[row].slice[8 * part],
            slice_of(operands.value, high_bits, product.phase >= 2, part) * ties_away);
      store(&x[row].exponent_twice[8 * part], join(operands.exponent, operands.exponent, part));
    }
  }

  Terms sums[hw::tensix::block_rows][2][2];
  const uint32_t fast_rows = product.row_mask & ~slow_rows;
  for (uint32_t rows = fast_rows; rows != 0; rows &= rows - 1) {
    const int row = std::countr_zero(rows);
    sum_groups(product, x[row], sums[row]);
  }
  for (uint32_t rows = fast_rows; rows != 0; rows &= rows - 1) {
    const int row = std::countr_zero(rows);
    uint32_t* dst = product.dst[row].fp32;
    const auto left = load<Words>(dst), right = load<Words>(dst + 8);
    const Words first = accumulate_lanes(reorder(left, right, 0), sums[row][0][0], sums[row][0][1]);
    const Words second = accumulate_lanes(reorder(left, right, 1), sums[row][1][0], sums[row][1][1]);
    store(dst, reorder(first, second, 0));
    store(dst + 8, reorder(first, second, 1));
  }

  if (slow_rows != 0) {
    BlockProduct rest = product;
    rest.row_mask = slow_rows;
    portable_arithmetic().multiply(rest);
  }
}

}  // namespace
}  // namespace fttt::fake::tensix
#endif

namespace fttt::fake::tensix {

const Arithmetic& fastest_arithmetic() {
#ifdef __x86_64__
  static constexpr Arithmetic avx2{widen_bfp8_avx2, widen_bfp4_avx2, multiply_avx2};
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return avx2;
#endif
  return portable_arithmetic();
}

}  // namespace fttt::fake::tensix
