#include <algorithm>
#include <bit>
#include <cmath>
#include <random>
#include <set>
#include <sstream>

#include "loader/convert/gguf_blocks.hpp"
#include "loader/npy/npy.hpp"
#include "tests/cli/convert/fixture.hpp"
#include "tests/support/probes.hpp"

namespace fttt::convert {
namespace {

constexpr uint32_t q2_0 = 42;  // Newer than the tools that made the samples.

std::set<uint32_t> decodable_block_types() {
  std::set<uint32_t> numbers;
  for (const ElementType& type : gguf_block_types()) {
    if (type.decode != nullptr) numbers.insert(type.gguf_number);
  }
  return numbers;
}

TEST_CASE_FIXTURE(Workshop,
                  "every type from ggml's quantiser decodes to the bits that the gguf package gives") {
  const auto expected = test::must(npy::read_floats(sample("types.npy")));
  const Checkpoint checkpoint = test::must(open_checkpoint(sample("types.gguf")));
  const fttw::Artifact artifact = convert(sample("types.gguf"), with(Preset::fp32));
  std::set<uint32_t> untested = decodable_block_types();
  for (size_t i = 0; i < checkpoint.tensors.size(); ++i) {
    const SourceTensor& tensor = checkpoint.tensors[i];
    const std::vector<float> values = values_of(artifact, tensor.name);
    REQUIRE(values.size() == 1024);
    const auto same_bits = [](float a, float b) { return raw(a) == raw(b); };
    CHECK_MESSAGE(std::equal(values.begin(), values.end(), &expected.values.at(i * 1024), same_bits),
                  tensor.type->name);
    untested.erase(tensor.type->gguf_number);
  }
  CHECK(untested == std::set{q2_0});
}

TEST_CASE("random blocks, which reach every entry of every code book, decode as in the gguf package") {
  constexpr size_t blocks = 1536;
  std::istringstream lines{test::read_text(sample("types.txt"))};
  std::set<uint32_t> untested = decodable_block_types();
  std::string name;
  uint32_t number = 0;
  for (uint64_t expected = 0; lines >> number >> name >> expected; untested.erase(number)) {
    const ElementType& type = *find_element_type(number);
    std::mt19937 random{number};
    std::vector<std::byte> stored(blocks * type.block_bytes);
    for (std::byte& byte : stored) byte = static_cast<std::byte>(random());
    std::vector<float> values(blocks * type.block_elements);
    type.decode(stored.data(), blocks, values.data());
    uint64_t digest = 0;
    for (const float value : values)
      digest = digest * 1000003 + (std::isnan(value) ? 0x7FC00000 : std::bit_cast<uint32_t>(value));
    CHECK(type.name == name);
    CHECK_MESSAGE(digest == expected, name);
  }
  CHECK(untested == std::set{q2_0});
}

// ggml's dequantize_row_q2_0: a scale, then codes from the low bits up that stand for -1, 0, 1 and 2.
TEST_CASE("Q2_0 decodes as ggml defines it") {
  const ElementType& type = *find_element_type(q2_0);
  constexpr uint16_t one_half = 0x3800;
  std::string stored;
  std::vector<float> expected;
  for (int byte = 0; byte < 256; ++byte) {
    stored += (byte % 16 == 0 ? raw(one_half) : "") + raw<uint8_t>(byte);
    for (const int code : {byte % 4, byte / 4 % 4, byte / 16 % 4, byte / 64})
      expected.push_back(std::array{-0.5F, 0.0F, 0.5F, 1.0F}[code]);
  }
  REQUIRE(type.bytes_of(expected.size()) == stored.size());
  std::vector<float> values(expected.size());
  type.decode(reinterpret_cast<const std::byte*>(stored.data()), 16, values.data());
  CHECK(values == expected);
}

TEST_CASE_FIXTURE(Workshop, "any other type is refused by name, unless it is skipped") {
  GgufBuilder gguf{{{"a_norm", {3}}, {"blk.0.ffn_up.weight", {256, 3}, 1}}};
  for (const auto& [number, name] :
       {std::pair{15, "Q8_K"}, {26, "I32"}, {31, "Q4_0_4_4"}, {999, "number 999"}}) {
    gguf.tensors[1].gguf_type = number;
    check_says(refusal(put("a.gguf", gguf.bytes())),
               fmt::format("'blk.0.ffn_up.weight' has the unsupported type {}", name));
    Options options;
    options.skips = {{"*ffn_up*", true}};
    CHECK(values_of(convert(scratch / "a.gguf", options), "a_norm") == distinct_values(3));
  }
}

TEST_CASE_FIXTURE(Workshop, "a table of expert numbers stays exact under any preset") {
  const auto table = [&](int32_t last) {
    TestTensor tensor{"blk.0.ffn_gate_tid2eid.weight", {2, 2}};
    tensor.gguf_type = 26;
    tensor.bytes = raw(0) + raw(383) + raw(-1) + raw(last);
    return put("a.gguf", GgufBuilder{{tensor}}.bytes());
  };
  CHECK(values_of(convert(table(16'777'215), with(Preset::bfp4)), "blk.0.ffn_gate_tid2eid.weight") ==
        std::vector<float>{0, 383, -1, 16'777'215});
  check_says(refusal(table(16'777'217)), "at [1, 1]");
}

TEST_CASE_FIXTURE(Workshop, "an NVFP4 matrix's outer scale is kept beside it, with a warning") {
  TestTensor matrix{"blk.0.ffn_up.weight", {64, 1}};
  matrix.gguf_type = 40;
  matrix.bytes = std::string(36, '\x38');
  const test::CaughtWarnings warnings;
  const fttw::Artifact artifact =
      convert(put("a.gguf", GgufBuilder{{matrix, {"blk.0.ffn_up.scale", {1}}}}.bytes()));
  CHECK(values_of(artifact, "blk.0.ffn_up.scale") == distinct_values(1));
  check_says(warnings.lines.at(0), "multiplied by 'blk.0.ffn_up.scale'");
}

}  // namespace
}  // namespace fttt::convert
