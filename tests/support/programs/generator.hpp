// Random tile programs that PTO allows and that keep to the card's tile boundaries, with values for them.
#pragma once

#include <fttt/pto.hpp>
#include <vector>

namespace fttt::test {

struct SampleTensor {
  uint32_t rows = 0, columns = 0;
  ft_tt_tensor_format format = FT_TT_FORMAT_BF16;
  bool is_weight = false;
  bool on_card = false;  // Otherwise a launch is given it in host memory.
  bool is_result = false;
  std::vector<float> values{};  // Row-major, and exact in `format`. A result's are those it has beforehand.
};

struct Sample {
  ft_tt::pto::Program program;
  uint32_t group_rows = 1, group_columns = 1;
  std::vector<SampleTensor> tensors;

  uint32_t members() const { return group_rows * group_columns; }
};

// An even seed gives small whole numbers, which the card multiplies exactly; an odd one gives fractions.
Sample random_sample(uint32_t seed);

// How many seeds a property tries: `usual`, times $FTTT_TEST_SCALE for a longer run.
uint32_t seed_count(uint32_t usual);

}  // namespace fttt::test
