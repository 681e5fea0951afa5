// The parts of the llama.cpp plug-in that need no device.
#include <cmath>

#include "integrations/ggml/core/card.hpp"
#include "integrations/ggml/core/operations.hpp"
#include "integrations/ggml/core/shelf.hpp"
#include "tests/support/property.hpp"

namespace fttt::test {
namespace {

using plugin::Settings;
using plugin::Type;

float widened(Type type, uint16_t bits) {
  float value = 0;
  plugin::read_floats(type, reinterpret_cast<const std::byte*>(&bits), sizeof bits, {&value, 1});
  return value;
}

uint16_t narrowed(Type type, float value) {
  uint16_t bits = 0;
  plugin::write_floats({&value, 1}, type, reinterpret_cast<std::byte*>(&bits), sizeof bits);
  return bits;
}

}  // namespace

TEST_CASE("settings tidy a list of devices, and refuse an unknown format or kind of trace") {
  CHECK(Settings::parse(nullptr, nullptr, nullptr).device == "card:0");
  CHECK(Settings::parse(" ;", "", "").device == "card:0");
  CHECK(Settings::parse("card:1; fake:seed=1,board=p100a ;", "", "").device ==
        "card:1;fake:seed=1,board=p100a");
  CHECK(Settings::parse("", "", "").format == FT_TT_FORMAT_BFP8_B);
  CHECK(Settings::parse("", "bf16", "").format == FT_TT_FORMAT_BF16);
  CHECK(Settings::parse("", "bfp4_b", "").format == FT_TT_FORMAT_BFP4_B);
  CHECK(Settings::parse("", "", "a.svg").trace_kind == FT_TT_TRACE_SVG);
  CHECK_THROWS_WITH(Settings::parse("", "fp16", ""), doctest::Contains("FTTT_GGML_FORMAT is 'fp16'"));
  CHECK_THROWS_WITH(Settings::parse("", "", "model.gguf"),
                    doctest::Contains("FTTT_GGML_TRACE is 'model.gguf'"));
}

TEST_CASE("only the very same ggml version is accepted") {
  CHECK_FALSE(plugin::version_conflict("0.12.0", "0.12.0"));
  CHECK(contains(plugin::version_conflict("0.12.1", "0.12.10").value_or(""), "has 0.12.10"));
  CHECK(plugin::version_conflict("0.12.0", nullptr));
}

TEST_CASE("a weight's content depends on its bytes and on all that gives them meaning, but not on its name") {
  std::array<std::byte, 24> bytes{};
  plugin::Tensor weight;
  weight.data = bytes.data();
  weight.bytes = bytes.size();
  weight.counts = {4, 6, 1, 1};
  const auto content = [&] { return plugin::content_of(weight, FT_TT_FORMAT_BFP8_B); };
  std::set<std::string> contents{content()};
  weight.name = "other";
  CHECK(contents.contains(content()));
  contents.insert(plugin::content_of(weight, FT_TT_FORMAT_BF16));
  weight.counts = {6, 4, 1, 1};
  contents.insert(content());
  ++weight.encoding;
  contents.insert(content());
  bytes.back() = std::byte{1};
  contents.insert(content());
  CHECK(contents.size() == 5);
}

TEST_CASE("every finite 16-bit value converts exactly, and the floats between them round to the nearest") {
  for (const Type type : {Type::f16, Type::bf16}) {
    const int fraction_bits = type == Type::f16 ? 10 : 7, bias = type == Type::f16 ? 15 : 127;
    const uint16_t infinity = (2 * bias + 1) << fraction_bits;
    const auto value_of = [&](uint32_t bits) {
      const int exponent = bits >> fraction_bits, one = 1 << fraction_bits;
      return std::ldexp(bits % one + (exponent != 0 ? one : 0), std::max(exponent, 1) - bias - fraction_bits);
    };
    uint32_t wrong = 0;
    for (uint32_t bits = 0; bits < infinity; bits++) {
      const auto value = static_cast<float>(value_of(bits));
      const auto tie = static_cast<float>((value_of(bits) + value_of(bits + 1)) / 2);
      const bool right = widened(type, bits) == value && widened(type, bits | 0x8000) == -value &&
                         narrowed(type, -value) == (bits | 0x8000) &&
                         narrowed(type, tie) == bits + bits % 2 &&
                         narrowed(type, std::nextafter(tie, 0.0F)) == bits &&
                         narrowed(type, std::nextafter(tie, INFINITY)) == bits + 1;
      wrong += right ? 0 : 1;
    }
    CHECK(wrong == 0);
    CHECK(narrowed(type, -INFINITY) == (infinity | 0x8000));
    CHECK(widened(type, infinity) == INFINITY);
    CHECK(std::isnan(widened(type, narrowed(type, NAN))));
  }
}

TEST_CASE("a layout is a matrix exactly when its elements lie as one's do") {
  check_property(2000, [] {
    std::array<std::byte, 1 << 16> memory{};
    plugin::Layout layout{memory.data()};
    size_t stride = sizeof(float);
    for (size_t axis = 0; axis < 4; axis++) {
      layout.counts[axis] = pick<size_t>(1, 3);
      layout.stride_bytes[axis] = stride *= pick(0, 3) == 0 ? 2 : 1;
      stride *= layout.counts[axis];
    }
    if (pick(0, 3) == 0) layout = layout.with_middle_axes_swapped();
    const size_t columns = layout.counts[0] * (pick(0, 1) == 0 ? layout.counts[1] : 1);
    const auto offset = [&](size_t index) -> size_t {
      return layout.row(index / layout.counts[0]) + index % layout.counts[0] * layout.stride_bytes[0] -
             layout.data;
    };
    const size_t row_stride = columns < layout.elements() ? offset(columns) : columns * sizeof(float);
    bool is_matrix = true;
    for (size_t index = 0; index < layout.elements(); index++)
      is_matrix =
          is_matrix && offset(index) == index / columns * row_stride + index % columns * sizeof(float);
    RC_ASSERT(layout.row_stride_as_matrix(columns).value_or(0) == (is_matrix ? row_stride : 0));
  });
}

TEST_CASE("a leaf is a model's by its buffer or its name, unless the scheduler copied it") {
  using plugin::Role;
  CHECK(plugin::role_of_leaf("blk.0.attn_q.weight", false) == Role::model);
  CHECK(plugin::role_of_leaf("anything", true) == Role::model);
  CHECK(plugin::role_of_leaf("blk.0.attn_q.weight.lora_a", false) == Role::constant);
  CHECK(plugin::role_of_leaf("RPC0#blk.0.attn_q.weight#0", false) == Role::activations);
}

}  // namespace fttt::test
