// What the AVX2 paths share. Only for x86-64.
#pragma once

#include <immintrin.h>

#include <cstdint>
#include <cstring>

#define FT_AVX2 [[gnu::target("avx2,fma")]]
#define FT_AVX2_INLINE [[gnu::target("avx2,fma"), gnu::always_inline]] inline

namespace fttt::fake::tensix {

using Words = int32_t __attribute__((vector_size(32)));
using Halves = int16_t __attribute__((vector_size(32)));
using Floats = float __attribute__((vector_size(32)));

template <class Vector>
FT_AVX2_INLINE Vector load(const void* from) {
  Vector vector;
  std::memcpy(&vector, from, sizeof vector);
  return vector;
}

template <class Vector>
FT_AVX2_INLINE void store(void* to, Vector vector) {
  std::memcpy(to, &vector, sizeof vector);
}

template <class Vector>
FT_AVX2_INLINE Vector larger(Vector a, Vector b) {
  return a > b ? a : b;
}

}  // namespace fttt::fake::tensix
