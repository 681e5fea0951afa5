// The interpreter's arithmetic on elements. PTO fixes the special values, and leaves the other results of
// TEXP, TRECIP and TRSQRT to a numeric profile. Ours works in double precision and rounds once.
// Source: unary.asl, comparison.asl, reduction.asl, expansion.asl, generation.asl.
#pragma once

#include <span>

#include "runtime/pto/affine.hpp"

namespace fttt::pto {

// The nearest value with 8 significant bits, ties to even.
float round_to_bf16(double value);

// A tile's valid region, row-major. A BF16 element's word is that of the same value in FP32, and a
// predicate's is 0 or 1.
using Words = std::vector<uint32_t>;

// The result of a vector operation whose sources hold these words.
Words compute_words(const Compute& compute, std::span<const Words> sources, const Point& point);

}  // namespace fttt::pto
