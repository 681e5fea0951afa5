#include "runtime/tensor/region.hpp"
#include "tests/support/property.hpp"

namespace fttt::test {
namespace {

const Index first_scalar = Index::variable(abi::variable::scalar(0));
const Index second_scalar = Index::variable(abi::variable::scalar(1));

std::vector<Interval> with_scalars(Interval first, Interval second) {
  std::vector<Interval> variables(abi::variable::first_scalar);
  variables.insert(variables.end(), {first, second});
  return variables;
}

TEST_CASE("an index has the values and the range of its formula") {
  check_property(200, [] {
    const int64_t base = pick(-50, 50), a = pick(-9, 9), b = pick(-9, 9), c = pick(-9, 9);
    const Index index = (second_scalar * b + base + first_scalar * a) * 3 - first_scalar * c;
    const Interval first{pick(0, 3), pick(3, 6)}, second{pick(0, 3), pick(3, 6)};
    Interval seen{INT64_MAX, INT64_MIN};
    for (uint32_t x = first.least; x <= first.most; x++) {
      for (uint32_t y = second.least; y <= second.most; y++) {
        const int64_t value = (y * b + base + x * a) * 3 - x * c;
        RC_ASSERT(index.at(std::array{x, y}) == value);
        seen = {std::min(seen.least, value), std::max(seen.most, value)};
      }
    }
    RC_ASSERT(index.range(with_scalars(first, second)) == seen);
    RC_ASSERT(index.is_constant() == (b == 0 && 3 * a == c));
  });
}

TEST_CASE("a range that overflows does not come back round") {
  const Interval range = (first_scalar * (int64_t{1} << 62)).range(with_scalars({0, 4}, {}));
  CHECK(range == Interval{0, INT64_MAX});
}

TEST_CASE("a region is accepted exactly if it is on tiles and inside, for every value of its scalar") {
  check_property(400, [] {
    const TensorShape matrix{TensorShape::Kind::dense, tile::Format::bf16, 16 * pick<uint32_t>(1, 12), 32};
    const int64_t base = 16 * pick(-1, 6), step = 16 * pick(-2, 2);
    const uint32_t rows = 16 * pick<uint32_t>(1, 4), most = pick<uint32_t>(1, 2);
    bool fine = true;
    for (int64_t value = 0; value <= most; value++) {
      const int64_t top = base + step * value, bottom = top + rows;
      fine = fine && top >= 0 && top % 32 == 0 && bottom <= matrix.rows &&
             (bottom % 32 == 0 || bottom == matrix.rows);
    }
    const Region region{first_scalar * step + base, 0, rows, 32};
    RC_ASSERT(check_region(region, matrix, with_scalars({0, most}, {})).has_value() == fine);
  });
}

TEST_CASE("tiles are numbered along a dense tensor's rows, and down a weight's columns") {
  const Region region{64, 32, 32, 32};
  CHECK(region.tile_in({TensorShape::Kind::dense, tile::Format::bf16, 128, 150}, 1, 2) == 3 * 5 + 3);
  CHECK(region.tile_in({TensorShape::Kind::weight, tile::Format::bf16, 128, 150}, 1, 2) == 3 * 4 + 3);
}

}  // namespace
}  // namespace fttt::test
