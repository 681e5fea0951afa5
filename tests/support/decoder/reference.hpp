// The decoder's oracle, in double precision. It shares no code with the library, and `make check-reference`
// holds it to transformers.
#pragma once

#include <span>

#include "tests/support/decoder/tiny_model.hpp"

namespace fttt::test {

// A row of logits for each token of one sequence.
std::vector<double> reference_logits(const TinyModel& model, std::span<const uint32_t> tokens);

// The largest relative RMS error of any row. It is infinite if the sizes differ or a value is not finite.
double worst_row_error(std::span<const float> logits, std::span<const double> reference, size_t vocabulary);

}  // namespace fttt::test
