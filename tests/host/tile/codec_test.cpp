#include "runtime/tile/codec.hpp"

#include <cmath>
#include <random>

#include "loader/npy/npy.hpp"
#include "runtime/tile/half.hpp"
#include "tests/support/property.hpp"

namespace fttt::tile {
namespace {

using Bytes = std::vector<std::byte>;

constexpr Format all_formats[] = {Format::fp32, Format::bf16, Format::bfp8, Format::bfp6, Format::bfp4};
constexpr Layout both_layouts[] = {Layout::source, Layout::n_major};

Bytes packed(Format format, Layout layout, const std::vector<float>& values, size_t rows, size_t columns,
             Simd simd = Simd::best, Loss* loss = nullptr) {
  Bytes out(packed_bytes(format, rows, columns), std::byte{0xAA});
  const Loss result = pack(format, layout, {values.data(), rows, columns, columns}, out.data(), simd);
  if (loss != nullptr) *loss = result;
  return out;
}

std::vector<float> unpacked(Format format, Layout layout, const Bytes& tiles, size_t rows, size_t columns) {
  std::vector<float> values(rows * columns);
  unpack(format, layout, tiles.data(), {values.data(), rows, columns, columns});
  return values;
}

// Sizes spread over 2^24, with few enough significant bits that ties are common.
std::vector<float> spread_values(size_t count) {
  std::mt19937 random{*test::any_bits()};
  std::vector<float> values(count);
  for (float& value : values) {
    const int range = random() % 2 == 0 ? 1 << 9 : 1 << 24;
    const int numerator = std::uniform_int_distribution{-range, range}(random);
    value = std::ldexp(static_cast<float>(numerator) / range, -static_cast<int>(random() % 24));
  }
  return values;
}

// The documented rule in floating point, for a value whose block's largest magnitude is `largest`.
float by_the_rule(float value, float largest, int width) {
  if (largest == 0) return 0;
  const int exponent = std::ilogb(largest);
  const double aligned = std::trunc(std::ldexp(std::fabs(double{value}), 23 - exponent));
  const double steps = std::min(std::nearbyint(std::ldexp(aligned, width - 25)), std::exp2(width - 1) - 1);
  return static_cast<float>(std::copysign(std::ldexp(steps, exponent - (width - 2)), value));
}

TEST_CASE("the corner cases pack to the reference bytes, with and without SIMD") {
  const auto cases = test::must(npy::read_floats(test::data_path("fttw/tiles/corner-cases.npy")));
  const char* names[] = {"fp32", "bf16", "bfp8_b", "bfp6_b", "bfp4_b"};
  for (size_t i = 0; i < std::size(all_formats); ++i) {
    const Bytes expected =
        test::read_file(test::data_path(fmt::format("fttw/tiles/corner-cases.{}.bin", names[i])));
    CAPTURE(i);
    CHECK(packed(all_formats[i], Layout::source, cases.values, 32, 32) == expected);
    CHECK(packed(all_formats[i], Layout::source, cases.values, 32, 32, Simd::portable) == expected);
  }
}

TEST_CASE("the documented block encodes to the documented bytes") {
  const Values values{1.0F, -0.3F, 0.01F, 1.999F};
  for (const auto& [format, codes] : {std::pair{Format::bfp8, std::vector{0x40, 0x93, 0x01, 0x7F}},
                                      {Format::bfp6, {0x50, 0x09, 0x7C}},
                                      {Format::bfp4, {0x94, 0x70}}}) {
    Bytes tile(bytes(format));
    encode(format, values, tile.data());
    CHECK(std::to_integer<int>(tile[0]) == 0x7F);
    for (size_t i = 0; i < codes.size(); ++i) CHECK(std::to_integer<int>(tile[64 + i]) == codes[i]);
  }
}

TEST_CASE("any ragged matrix comes back as the rounding rule says, and Loss measures the difference") {
  test::check_property(12, [] {
    const size_t rows = test::pick(1, 70), columns = test::pick(1, 70);
    const std::vector<float> values = spread_values(rows * columns);
    for (const Layout layout : both_layouts) {
      std::vector<float> largest(values.size());
      const auto block_of = [&](size_t i) {
        return layout == Layout::source ? i - i % columns % 16 : i - i / columns % 16 * columns;
      };
      for (size_t i = 0; i < values.size(); ++i) {
        largest[block_of(i)] = std::max(largest[block_of(i)], std::fabs(values[i]));
      }
      for (const Format format : all_formats) {
        std::vector<float> expected = values;
        double squares = 0, errors = 0;
        for (size_t i = 0; i < values.size(); ++i) {
          if (format == Format::bf16) expected[i] = from_bf16(to_bf16(values[i]));
          if (is_block_float(format))
            expected[i] = by_the_rule(values[i], largest[block_of(i)], code_bits(format));
          squares += std::pow(values[i], 2);
          errors += std::pow(double{values[i]} - expected[i], 2);
        }
        Loss loss;
        const Bytes tiles = packed(format, layout, values, rows, columns, Simd::best, &loss);
        RC_ASSERT(unpacked(format, layout, tiles, rows, columns) == expected);
        RC_ASSERT(std::fabs(loss.squared_values - squares) <= 1e-4 * squares);
        RC_ASSERT(std::fabs(loss.squared_errors - errors) <= 1e-2 * errors);
        RC_ASSERT_FALSE(loss.non_finite);
      }
    }
  });
}

TEST_CASE("the instruction set changes neither bytes nor Loss, whatever the bits") {
  test::check_property(8, [] {
    const size_t rows = test::pick(1, 96), columns = test::pick(1, 96);
    std::mt19937 random{*test::any_bits()};
    std::vector<float> values(rows * columns);
    for (float& value : values) value = std::bit_cast<float>(static_cast<uint32_t>(random()));
    for (const Format format : all_formats) {
      for (const Layout layout : both_layouts) {
        Loss best, portable;
        RC_ASSERT(packed(format, layout, values, rows, columns, Simd::best, &best) ==
                  packed(format, layout, values, rows, columns, Simd::portable, &portable));
        RC_ASSERT(best.squared_values == portable.squared_values);
        RC_ASSERT(best.squared_errors == portable.squared_errors);
      }
    }
  });
}

TEST_CASE("Loss flags what is not finite, or would not be once stored") {
  const auto flagged = [](Format format, float value) {
    Loss loss;
    packed(format, Layout::n_major, {1, value}, 1, 2, Simd::best, &loss);
    return loss.non_finite;
  };
  for (const Format format : all_formats) {
    CHECK(flagged(format, NAN));
    CHECK(flagged(format, -INFINITY));
    CHECK_FALSE(flagged(format, 0x1.FEFFFEp127F));
    CHECK(flagged(format, 0x1.FFp127F) == (format == Format::bf16));
  }
}

TEST_CASE("codes that the encoder never emits decode as on the hardware") {
  Bytes tile(1088);
  tile[0] = std::byte{2};
  tile[64] = std::byte{0x80};
  tile[65] = std::byte{0x01};  // 2^-6 of the block's unit: exponent 2 - 6 wraps to 252.
  const Values values = decode(Format::bfp8, tile.data());
  CHECK(values[0] == -INFINITY);
  CHECK(values[1] == 0x1p125F);
}

TEST_CASE("widening Bfp6_b, and recoding as n_major bf16, keep every value") {
  test::check_property(8, [] {
    const size_t rows = test::pick(1, 70), columns = test::pick(1, 70);
    const std::vector<float> values = spread_values(rows * columns);
    for (const Layout layout : both_layouts) {
      const Bytes narrow = packed(Format::bfp6, layout, values, rows, columns);
      const std::vector<float> expected = unpacked(Format::bfp6, layout, narrow, rows, columns);
      const size_t tiles = narrow.size() / 832;
      Bytes wide(tiles * 1088), halves(tiles * 2048);
      widen_bfp6(narrow, wide.data());
      to_bf16_n_major(Format::bfp6, layout, narrow, halves.data());
      RC_ASSERT(unpacked(Format::bfp8, layout, wide, rows, columns) == expected);
      RC_ASSERT(unpacked(Format::bf16, Layout::n_major, halves, rows, columns) == expected);
    }
  });
}

TEST_CASE("every half-precision value widens exactly") {
  int wrong = 0;
  for (uint32_t half = 0; half <= 0xFFFF; ++half) {
    const int exponent = half >> 10 & 31, fraction = half & 1023;
    const float actual = from_fp16(half);
    float size = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
    if (exponent == 31) size = INFINITY;
    const bool right = exponent == 31 && fraction != 0 ? std::isnan(actual) : std::fabs(actual) == size;
    if (!right || std::signbit(actual) != (half >= 0x8000)) ++wrong;
  }
  CHECK(wrong == 0);
}

}  // namespace
}  // namespace fttt::tile
