#include "runtime/base/arithmetic.hpp"

#include "tests/support/support.hpp"

namespace fttt {

TEST_CASE("checked arithmetic reports overflow through nested calls") {
  CHECK(checked_add(checked_mul(3, 5), 7) == 22);
  CHECK_FALSE(checked_add(checked_mul(1ULL << 32, 1ULL << 32), 1));
  CHECK_FALSE(checked_add(UINT64_MAX, 1));
}

TEST_CASE("rounding and range checks do not wrap") {
  CHECK(ceil_div(UINT32_MAX, 32) == 1U << 27);
  CHECK(round_up(65U, 64) == 128);
  CHECK(fits_within(60, 4, 64));
  CHECK_FALSE(fits_within(60, UINT64_MAX - 10, 64));
}

}  // namespace fttt
