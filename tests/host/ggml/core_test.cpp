// The llama.cpp plug-in's logic, with no ggml. Values are small integers, so every product is exact.
#include <numeric>
#include <random>

#include "runtime/ggml/core/batch.hpp"
#include "tests/support/public.hpp"

namespace fttt::test {
namespace {

template <class T>
std::vector<T> small_integers(size_t count, uint32_t seed) {
  std::minstd_rand random{seed};
  std::vector<T> values(count);
  for (T& value : values) value = static_cast<T>(static_cast<int>(random() % 3) - 1);
  return values;
}

// A weight whose encoding is one signed byte a value.
struct ByteWeight {
  ByteWeight(uint32_t inputs, uint32_t outputs, uint32_t seed, uint32_t experts = 1)
      : inputs{inputs},
        outputs{outputs},
        experts{experts},
        codes{small_integers<int8_t>(size_t{inputs} * outputs * experts, seed)} {}

  plugin::HostWeight named(std::string_view name) {
    return {name,
            7,
            inputs,
            outputs,
            experts,
            std::as_bytes(std::span{codes}),
            [this](const std::byte* row, float* out) {
              ++decoded_rows;
              std::copy_n(reinterpret_cast<const int8_t*>(row), inputs, out);
            }};
  }

  void append_product(const float* x, std::vector<float>& y, size_t expert = 0) const {
    for (size_t output = 0; output < outputs; ++output) {
      const int8_t* row = &codes[(expert * outputs + output) * inputs];
      y.push_back(std::inner_product(x, x + inputs, row, 0.0F));
    }
  }

  uint32_t inputs, outputs, experts;
  std::vector<int8_t> codes;
  size_t decoded_rows = 0;
};

plugin::Rows packed_rows(const std::vector<float>& values, size_t width) {
  return {values.data(), {values.size() / width, 1, 1}, {width * sizeof(float), 0, 0}};
}

class Plugin {
 protected:
  void start(const std::string& devices, const char* format = nullptr) {
    cards.reset();
    cards = ok(plugin::Cards::open(ok(plugin::Settings::parse(devices.c_str(), format)),
                                   [this](const std::string& message) { warnings.push_back(message); }));
  }

  plugin::CardWeight place(ByteWeight& weight, std::string_view name = "output.weight") {
    std::optional<plugin::CardWeight> placed = cards->place(weight.named(name));
    if (!placed) throw std::runtime_error{warnings.at(0)};
    return std::move(*placed);
  }

  void fill_device(size_t index) {
    const ft_tt_device_info info = ok(cards->device(index).info());
    uint32_t address = 0;
    REQUIRE(ft_tt_dram_reserve(cards->device(index).get(), info.dram_free_bytes / info.banks, &address) ==
            FT_TT_OK);
  }

  std::vector<std::string> warnings;
  std::unique_ptr<plugin::Cards> cards;
};

}  // namespace

TEST_CASE("settings list devices between semicolons, and refuse an unknown format") {
  using Specs = std::vector<std::string>;
  CHECK(ok(plugin::Settings::parse(nullptr, nullptr)).devices == Specs{"card:0"});
  CHECK(ok(plugin::Settings::parse("card:1; fake:seed=1,board=p100a ;", "")).devices ==
        Specs{"card:1", "fake:seed=1,board=p100a"});
  CHECK(ok(plugin::Settings::parse("", "bf16")).format == FT_TT_FORMAT_BF16);
  CHECK_FALSE(plugin::Settings::parse("fake", "fp16"));
}

TEST_CASE("only the very same ggml version is accepted") {
  CHECK_FALSE(plugin::version_conflict("0.12.0", "0.12.0"));
  CHECK(contains(plugin::version_conflict("0.12.1", "0.12.10").value_or(""), "has 0.12.10"));
  CHECK(plugin::version_conflict("0.12.0", nullptr));
}

TEST_CASE(
    "a staged name depends on the bytes and on all that gives them meaning, but not on the tensor's name") {
  ByteWeight weight{4, 6, 1};
  const auto name_of = [](const plugin::HostWeight& host) {
    return plugin::staged_name(host, FT_TT_FORMAT_BFP8_B);
  };
  std::set<std::string> names{name_of(weight.named("a")), name_of(weight.named("b"))};
  CHECK(names.size() == 1);
  plugin::HostWeight host = weight.named("a");
  names.insert(plugin::staged_name(host, FT_TT_FORMAT_BF16));
  std::swap(host.inputs, host.outputs);
  names.insert(name_of(host));
  ++host.encoding;
  names.insert(name_of(host));
  ++weight.codes.back();
  names.insert(name_of(host));
  CHECK(names.size() == 5);
}

TEST_CASE_FIXTURE(Plugin, "a restart converts and uploads nothing") {
  const Scratch scratch;
  ByteWeight weight{40, 50, 1};
  for (const char* summary :
       {"1 weights uploaded, 0 already staged", "0 weights uploaded, 1 already staged"}) {
    start("fake:state=" + scratch / "card.dram");
    place(weight);
    CHECK(contains(cards->summary(), summary));
    CHECK(weight.decoded_rows == 50);
  }
  CHECK(ok(cards->device(0).counters()).uploaded_bytes == 0);
}

TEST_CASE_FIXTURE(
    Plugin, "layers take turns on the devices, and what fits on none stays on the CPU with one message") {
  start("fake;fake:board=p100a");
  for (uint32_t layer = 9; layer < 13; ++layer) {
    ByteWeight weight{8, 8, layer};
    CHECK(place(weight, fmt::format("blk.{}.attn_q.weight", layer)).device == layer % 2);
  }
  fill_device(0);
  ByteWeight overflow{8, 8, 20};
  CHECK(place(overflow, "blk.0.attn_k.weight").device == 1);
  fill_device(1);
  for (uint32_t seed = 30; seed < 33; ++seed) {
    ByteWeight weight{8, 8, seed};
    CHECK_FALSE(cards->place(weight.named("blk.1.ffn_up.weight")));
    CHECK(weight.decoded_rows == 0);
  }
  REQUIRE(warnings.size() == 1);
  CHECK(contains(warnings[0], "blk.1.ffn_up.weight stays on the CPU"));
}

TEST_CASE_FIXTURE(Plugin, "independent matmuls share one wait, and a dependent one waits first") {
  start("fake;fake", "bf16");
  ByteWeight gate{40, 33, 1}, up{40, 33, 2}, down{33, 5, 3};
  const std::array weights{place(gate, "blk.0.a"), place(up, "blk.1.a"), place(down, "blk.1.b")};
  const std::vector<float> x = small_integers<float>(2 * 40, 4);
  std::vector<float> gated(2 * 33), raised(2 * 33), y(2 * 5);
  plugin::Batch batch{*cards};
  ok(batch.multiply(weights[0], packed_rows(x, 40), gated.data()));
  ok(batch.multiply(weights[1], packed_rows(x, 40), raised.data()));
  CHECK(batch.waits() == 0);
  ok(batch.multiply(weights[2], packed_rows(gated, 33), y.data()));
  ok(batch.finish());
  CHECK(batch.waits() == 2);

  std::vector<float> expected_gated, expected_raised, expected_y;
  for (size_t row = 0; row < 2; ++row) {
    gate.append_product(&x[40 * row], expected_gated);
    up.append_product(&x[40 * row], expected_raised);
    down.append_product(&expected_gated[33 * row], expected_y);
  }
  CHECK(raised == expected_raised);
  CHECK(y == expected_y);
}

TEST_CASE_FIXTURE(Plugin, "rows may be a permuted view") {
  start("fake");
  ByteWeight weight{10, 7, 1};
  const std::vector<float> x = small_integers<float>(2 * 3 * 16, 2);
  std::vector<float> y(6 * 7), expected;
  const plugin::CardWeight placed = place(weight);
  plugin::Batch batch{*cards};
  ok(batch.multiply(placed, {x.data(), {2, 3, 1}, {3 * 64, 64, 0}}, y.data()));
  ok(batch.finish());
  for (const size_t row : {0, 3, 1, 4, 2, 5}) weight.append_product(&x[16 * row], expected);
  CHECK(y == expected);
}

TEST_CASE_FIXTURE(Plugin,
                  "each expert that is used has one launch, whether or not a token's slots share a row") {
  start("fake");
  ByteWeight stack{20, 35, 1, 4};
  const plugin::CardWeight placed = place(stack);
  std::array<int32_t, 9> routes{3, 0, -1, 0, 2, -1, 3, 2, -1};  // Three tokens; the top two of three.
  const plugin::Strided<int32_t> experts{routes.data(), {2, 3, 1}, {4, 12, 0}};
  for (const size_t rows_per_token : {1, 2}) {
    const std::vector<float> x = small_integers<float>(3 * rows_per_token * 20, 2);
    const plugin::Rows rows{x.data(), {rows_per_token, 3, 1}, {80, 80 * rows_per_token, 0}};
    std::vector<float> y(6 * 35), expected;
    const uint64_t launches = ok(cards->device(0).counters()).launches;
    plugin::Batch batch{*cards};
    ok(batch.multiply_experts(placed, rows, experts, y.data()));
    ok(batch.finish());
    for (size_t token = 0; token < 3; ++token) {
      for (size_t slot = 0; slot < 2; ++slot) {
        stack.append_product(&x[20 * (rows_per_token == 1 ? token : 2 * token + slot)], expected,
                             routes[3 * token + slot]);
      }
    }
    CHECK(y == expected);
    CHECK(ok(cards->device(0).counters()).launches == launches + 3);
    routes[4] = 4;
    CHECK_FALSE(batch.multiply_experts(placed, rows, experts, y.data()));
    routes[4] = 2;
  }
}

}  // namespace fttt::test
