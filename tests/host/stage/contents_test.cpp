// What lies in DRAM after a load, read tile by tile and compared with the source's values.
#include <cmath>
#include <cstring>
#include <nlohmann/json.hpp>

#include "loader/artifact/artifact.hpp"
#include "loader/stage/load.hpp"
#include "loader/stage/weight.hpp"
#include "tests/host/stage/memory.hpp"

namespace fttt::test {
namespace {

// Row-major [experts, N, K], as the matrix unit would read them.
std::vector<float> weight_values(Banks& banks, const Tensor& tensor) {
  const TensorShape& shape = tensor.shape;
  REQUIRE(shape.kind == TensorShape::Kind::weight);
  REQUIRE((shape.format != tile::Format::fp32 && shape.format != tile::Format::bfp6));
  const std::vector<std::byte> tiles = banks.tiles_of(tensor);
  const size_t count = size_t{shape.rows} * shape.columns;
  std::vector<float> values(count * shape.experts);
  for (uint32_t expert = 0; expert < shape.experts; ++expert) {
    tile::unpack(shape.format, tile::Layout::n_major, &tiles[expert * shape.bytes()],
                 {&values[expert * count], shape.columns, shape.rows, shape.rows});
  }
  return values;
}

std::vector<float> row_values(Banks& banks, const Tensor& tensor) {
  const std::vector<std::byte> tiles = banks.tiles_of(tensor);
  std::vector<float> values(tiles.size() / sizeof(float));
  std::memcpy(values.data(), tiles.data(), tiles.size());
  return values;
}

void check_contents(const std::string& path, uint32_t bank_count, bool plain_reads) {
  INFO(path);
  Banks banks{bank_count};
  stage::LoadOptions options;
  options.reading.plain_reads = plain_reads;
  must(stage::load_artifact(*banks.open(), path, options));

  const auto artifact = must(fttw::Artifact::open(path));
  const auto store = banks.open();
  const auto attached = must(stage::Attached::to(*store, stage::default_model_name(path)));
  CHECK(attached.model().flags == artifact.header().flags);
  CHECK(attached.model().tensors.size() == artifact.entries().size());
  must(banks.verify(*store, attached.model()));
  for (const fttw::Entry& entry : artifact.entries()) {
    INFO(fttw::name_of(entry));
    const Tensor tensor = must(attached.tensor(fttw::name_of(entry)));
    std::vector<float> expected = artifact.values(entry);
    if (fttw::is_vector(entry)) {
      CHECK(tensor.shape ==
            TensorShape{TensorShape::Kind::dense, tile::Format::fp32, 1, uint32_t(expected.size()), 1});
      expected.resize(round_up(expected.size(), 32));
      CHECK(row_values(banks, tensor) == expected);
      continue;
    }
    // Only fp32 has more bits than bf16 keeps.
    for (float& value : expected) value = tile::from_bf16(tile::to_bf16(value));
    CHECK(weight_values(banks, tensor) == expected);
    if (entry.layout == 1 && tensor.shape.format == fttw::format_of(entry)) {
      CHECK(std::ranges::equal(banks.tiles_of(tensor), artifact.payload(entry)));
    }
  }
}

}  // namespace

TEST_CASE(
    "every tensor of every valid artifact reaches DRAM with its values, and a damaged one writes nothing") {
  const auto manifest = nlohmann::json::parse(read_text(data_path("fttw/manifest.json")));
  uint32_t valid = 0;
  for (const auto& [name, file] : manifest.at("files").items()) {
    if (!name.ends_with(".fttw")) continue;
    if (file.value("result", "ok") == "ok") {
      ++valid;
      check_contents(data_path("fttw/" + name), 7 + valid % 2, valid % 3 == 0);
      continue;
    }
    Banks banks;
    CHECK(error_of(stage::load_artifact(*banks.open(), data_path("fttw/" + name))).code == Errc::invalid);
    CHECK(banks.bytes_written == 0);
  }
  CHECK(valid > 0);
}

TEST_CASE("tensors of more pieces than there are buffers arrive in order, by either kind of read") {
  const Scratch scratch;
  std::vector<fttw::Matrix> matrices{random_matrix("a.ffn_up", {520, 700}, 1, tile::Format::fp32),
                                     random_matrix("a.bias", {140'001}, 2)};
  for (uint32_t index = 0; index < 40; ++index) {
    matrices.push_back(random_matrix(fmt::format("{}.ffn_up", index), {index + 1, 33}, index));
  }
  must(fttw::write(scratch / "m.fttw", matrices));
  for (const bool plain_reads : {false, true}) check_contents(scratch / "m.fttw", 7, plain_reads);
}

TEST_CASE("norm vectors become broadcast rows on request, and biases do not") {
  const Scratch scratch;
  const std::vector matrices{random_matrix("output_norm.weight", {39}, 1), random_matrix("a.bias", {39}, 1)};
  must(fttw::write(scratch / "m.fttw", matrices));
  Banks banks;
  const auto store = banks.open();
  must(stage::load_artifact(*store, scratch / "m.fttw"));
  stage::LoadOptions options;
  options.broadcast_norms = true;
  const stage::Loaded loaded = must(stage::load_artifact(*store, scratch / "m.fttw", options));
  CHECK(loaded.uploaded_tensors == 1);
  CHECK(loaded.model->tensors[1].tensor.shape.rows == 1);

  const Tensor& norm = loaded.model->tensors[0].tensor;
  REQUIRE(norm.shape == TensorShape{TensorShape::Kind::dense, tile::Format::bf16, 32, 39, 1});
  const std::vector<std::byte> tiles = banks.tiles_of(norm);
  std::vector<uint16_t> expected(2 * 1024);
  for (uint32_t row = 0; row < 32; ++row) {
    for (uint32_t column = 0; column < 39; ++column) {
      expected[column / 32 * 1024 + tile::position(row, column % 32)] =
          tile::to_bf16(matrices[0].values[column]);
    }
  }
  CHECK(std::ranges::equal(tiles, std::as_bytes(std::span{expected})));
}

TEST_CASE("a weight made from floats has the tiles that a conversion gives") {
  const Scratch scratch;
  for (const tile::Format format : {tile::Format::bf16, tile::Format::bfp8, tile::Format::bfp4}) {
    const fttw::Matrix stack = random_matrix("ffn_up_exps", {45, 96, 3}, 1, format);
    must(fttw::write(scratch / "m.fttw", std::span{&stack, 1}));
    const auto artifact = must(fttw::Artifact::open(scratch / "m.fttw"));
    Banks banks{7};
    const auto store = banks.open();
    const Tensor tensor = must(stage::make_weight(*store, {format, 45, 96, 3}, stack.values));
    CHECK(std::ranges::equal(banks.tiles_of(tensor), artifact.payload(artifact.entries()[0])));
    CHECK(store->uploaded_bytes() == artifact.entries()[0].byte_count);
    CHECK(store->models().empty());
  }
}

TEST_CASE("each expert of a ragged stack starts on a tile of its own") {
  std::vector<float> values = random_matrix("", {5, 35, 2}, 1).values;
  for (float& value : values) value = tile::from_bf16(tile::to_bf16(value));
  Banks banks;
  CHECK(weight_values(banks, must(stage::make_weight(*banks.open(), {tile::Format::bf16, 5, 35, 2},
                                                     values))) == values);
}

TEST_CASE("a bad weight is refused with its cause, and leaves nothing") {
  Banks banks;
  const auto store = banks.open();
  std::vector<float> values(3 * 40);
  const auto refusal = [&](const stage::WeightSpec& spec) {
    return error_of(stage::make_weight(*store, spec, values)).message;
  };
  CHECK(contains(refusal({tile::Format::bfp6, 3, 40}), "not 4"));
  CHECK(contains(refusal({tile::Format::bf16, 0, 40}), "is empty"));
  CHECK(contains(refusal({tile::Format::bf16, 3, 41}), "120 values"));
  values[3 * 37 + 2] = NAN;
  CHECK(contains(refusal({tile::Format::bfp8, 3, 40, 1, "w"}), "from input 2 to output 37"));

  const stage::RowSource never = [](uint64_t, uint32_t, float*) -> Result<void> {
    return fail(Errc::error, "asked");
  };
  const stage::WeightSpec huge{tile::Format::bf16, UINT32_MAX, UINT32_MAX, UINT32_MAX};
  CHECK(error_of(stage::make_weight(*store, huge, never)).code == Errc::no_memory);
  CHECK(store->models().empty());
  CHECK(store->free_bytes() == store->total_bytes());
}

}  // namespace fttt::test
