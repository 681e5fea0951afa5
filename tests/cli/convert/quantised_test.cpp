// FP8 folders, and the quantised ones that stay refused.
#include <cmath>

#include "loader/convert/safetensors_types.hpp"
#include "tests/cli/convert/folder.hpp"
#include "tests/support/property.hpp"

namespace fttt::convert {
namespace {

// Stores it as E4M3, with values taken from a few codes that were worked out by hand.
void make_fp8(TestTensor& tensor) {
  constexpr std::pair<uint8_t, float> codes[] = {{0x38, 1},       {0xC4, -3},  {0x7E, 448}, {0x01, 0x1p-9F},
                                                 {0x2A, 0.3125F}, {0xD9, -18}, {0x4B, 5.5F}};
  tensor.dtype = "F8_E4M3";
  for (size_t i = 0; i < tensor.values.size(); ++i) {
    const auto& [code, value] = codes[(i + i / 11) % std::size(codes)];
    tensor.bytes += static_cast<char>(code);
    tensor.values[i] = value;
  }
}

// Multiplies the values, but not the stored codes, and gives the scales.
TestTensor scale_blocks(TestTensor& weight, const std::string& ending, uint64_t block_rows,
                        uint64_t block_columns) {
  const uint64_t columns = weight.dims[0], rows = weight.dims[1];
  std::vector<uint64_t> grid = weight.dims;
  grid[0] = (columns + block_columns - 1) / block_columns;
  grid[1] = (rows + block_rows - 1) / block_rows;
  TestTensor scales{weight.name + ending, grid};
  for (size_t i = 0; i < weight.values.size(); ++i) {
    const uint64_t grid_row = i / (rows * columns) * grid[1] + i / columns % rows / block_rows;
    weight.values[i] *= scales.values[grid_row * grid[0] + i % columns / block_columns];
  }
  return scales;
}

Folder widened(Folder folder) {
  std::erase_if(folder.tensors,
                [](const TestTensor& tensor) { return test::contains(tensor.name, "scale"); });
  for (TestTensor& tensor : folder.tensors) {
    tensor.dtype = "F32";
    tensor.bytes.clear();
  }
  return folder;
}

TEST_CASE("each 8-bit format has its published landmarks, and rises with its code") {
  struct Landmarks {
    const char* dtype;
    int one, largest_code;
    float smallest, largest;
    int nans;
  };
  for (const Landmarks& format : {Landmarks{"F8_E4M3", 0x38, 0x7E, 0x1p-9F, 448, 2},
                                  {"F8_E5M2", 0x3C, 0x7B, 0x1p-16F, 57344, 6},
                                  {"F8_E4M3FNUZ", 0x40, 0x7F, 0x1p-10F, 240, 1},
                                  {"F8_E5M2FNUZ", 0x40, 0x7F, 0x1p-17F, 57344, 1},
                                  {"F8_E8M0", 0x7F, 0xFE, 0x1p-126F, 0x1p127F, 1}}) {
    INFO(format.dtype);
    std::byte codes[256];
    float values[256];
    for (int code = 0; code < 256; ++code) codes[code] = static_cast<std::byte>(code);
    safetensors_type(format.dtype).decode(codes, 256, values);
    CHECK(values[1] == format.smallest);
    CHECK(values[format.one] == 1);
    CHECK(values[format.largest_code] == format.largest);
    CHECK(std::ranges::count_if(values, [](float value) { return std::isnan(value); }) == format.nans);
    for (int code = 1; code <= format.largest_code; ++code) {
      CHECK(values[code] > values[code - 1]);
      if (format.largest_code < 0x80) CHECK(values[code + 0x80] == -values[code]);
    }
  }
}

TEST_CASE_FIXTURE(Workshop, "an FP8 folder gives the artifact of its weights times their scales") {
  test::check_property(40, [&] {
    const bool sparse = test::pick(0, 1) == 0;
    Folder folder = Folder::decoder(sparse ? "qwen3_moe" : "llama");
    if (test::pick(0, 1) == 0) folder.fuse_experts();
    const int scheme = test::pick(0, 2);
    const uint64_t rows = scheme == 0 ? 999 : scheme == 1 ? 1 : test::pick(2, 20);
    const uint64_t columns = scheme < 2 ? 999 : test::pick(2, 20);
    folder.config["quantization_config"] = {{"quant_method", "fp8"}};
    if (scheme == 2) folder.config["quantization_config"]["weight_block_size"] = {rows, columns};
    const bool squeezed = test::pick(0, 1) == 0;

    std::vector<TestTensor> scales = {{"model.layers.0.self_attn.k_scale", {}},
                                      {"model.layers.0.self_attn.q_proj.input_scale", {1}}};
    for (TestTensor& tensor : folder.tensors) {
      if (!test::contains(tensor.name, "_proj")) continue;
      make_fp8(tensor);
      scales.push_back(scale_blocks(tensor, scheme == 2 ? "_scale_inv" : "_scale", rows, columns));
      std::vector<uint64_t>& dims = scales.back().dims;
      if (squeezed && scheme < 2) dims.erase(dims.begin(), dims.begin() + 2 - scheme);
    }
    folder.tensors.insert(folder.tensors.begin(), scales.begin(), scales.end());

    const Options options = with(Preset::fp32, sparse ? Rope::source : Rope::gguf);
    const std::string expected = converted_bytes(widened(folder).save(*this), options);
    RC_ASSERT(messages_of(*this, folder.save(*this), options) == "");
    RC_ASSERT(test::read_text(output) == expected);
  });
}

TEST_CASE_FIXTURE(Workshop, "scales follow a matrix that is larger than a slab, transposed or not") {
  Folder folder{nullptr, {{"fc.weight", {8192 + 130, 35}}}};
  make_fp8(folder.tensors[0]);
  folder.tensors.push_back(scale_blocks(folder.tensors[0], "_scale_inv", 4, 4));
  Options options = with(Preset::fp32);
  options.roles = {{"*", fttw::Role::projection}};
  check_says(messages_of(*this, folder.save(*this), options), "guessed blocks of 4 x 4");
  CHECK((values_of(test::must(fttw::Artifact::open(output)), "fc.weight") == folder.tensors[0].values));
  options.transposes = {{"*", true}};
  CHECK((values_of(convert(scratch.path(), options), "fc.weight") == transposed(folder.tensors[0]).values));
}

TEST_CASE_FIXTURE(Workshop, "a scale that is lost, misshapen or perhaps applied already is refused") {
  const std::string name = "model.layers.0.mlp.up_proj.weight", scale = name + "_scale_inv";
  Folder folder = Folder::decoder("llama");
  folder.config["quantization_config"] = {{"quant_method", "fp8"}, {"weight_block_size", {8, 8}}};
  make_fp8(folder.at(name));
  check_says(refusal(folder.save(*this)), "has no scale, such as");
  Folder cast = folder;
  cast.config.erase("quantization_config");
  check_says(messages_of(*this, cast.save(*this)), "guessed that its values need none");
  CHECK(values_of(convert(scratch.path(), with(Preset::fp32)), "blk.0.ffn_up.weight") ==
        cast.at(name).values);

  folder.tensors.push_back(transposed({scale, {12, 5}}));
  check_says(refusal(folder.save(*this)), scale + "' have shape [12, 5]");
  folder.at(scale) = {scale, {12, 5}};
  folder.at(scale).values[13] = INFINITY;
  check_says(refusal(folder.save(*this)), "holds infinity at [8, 8]");
  folder.at(name) = {name, {96, 40}};
  check_says(refusal(folder.save(*this)), "may or may not have been applied");
}

TEST_CASE_FIXTURE(Workshop, "the tensors, and not the label, say whether a model is quantised") {
  Folder folder = Folder::decoder("llama");
  const std::string expected = converted_bytes(folder.save(*this));
  folder.config["quantization_config"] = {{"quant_method", "awq"}, {"bits", 4}};
  CHECK((converted_bytes(folder.save(*this)) == expected));

  folder.drop("model.layers.0.mlp.up_proj.weight");
  folder.tensors.push_back({"model.layers.0.mlp.up_proj.scales", {40, 1}});
  for (const std::string part : {"g_idx", "qweight"})
    folder.tensors.emplace_back("model.layers.0.mlp.up_proj." + part, std::vector<uint64_t>{5, 96}).dtype =
        "I32";
  check_says(refusal(folder.save(*this)), "quantised with 'awq'; download its original BF16");
  folder.config.erase("quantization_config");
  check_says(refusal(folder.save(*this)), "as GPTQ and AWQ models are");
  CHECK_FALSE(test::contains(refusal(scratch.path()), "--skip"));
}

}  // namespace
}  // namespace fttt::convert
