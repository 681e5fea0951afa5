#include <fcntl.h>
#include <unistd.h>

#include <cmath>
#include <filesystem>

#include "loader/artifact/writer.hpp"
#include "loader/convert/slab.hpp"
#include "tests/cli/convert/fixture.hpp"

namespace fttt::convert {
namespace {

// Each needs more than one slab: too wide, too tall, too long.
std::vector<TestTensor> oversized_tensors() {
  return {{"ffn_down", {8192 + 300, 35}}, {"token_embd", {33, 4200}, 1}, {"a_norm", {(1 << 18) + 5}, 2}};
}

TEST_CASE_FIXTURE(Workshop, "slabs and threads give the bytes of packing each matrix whole" *
                                doctest::test_suite("threads")) {
  const std::vector<TestTensor> tensors = oversized_tensors();
  const std::string path = put("a.gguf", GgufBuilder{tensors}.bytes());
  std::vector<fttw::Matrix> matrices;
  matrices.reserve(tensors.size());
  for (const TestTensor& tensor : tensors) matrices.push_back({tensor.name, tensor.dims, tensor.values});
  matrices[1].layout = tile::Layout::source;
  const std::vector<std::byte> expected = test::must(fttw::serialise(matrices));

  const std::vector<double> errors = test::must(try_convert(path));
  for (const unsigned threads : {1, 2, 7}) {
    CHECK(test::must(try_convert(path, {}, threads)) == errors);
    CHECK((test::read_file(output) == expected));
  }

  const std::vector<float> stored = values_of(test::must(fttw::Artifact::open(output)), "ffn_down");
  double squares = 0, squared_errors = 0;
  for (size_t i = 0; i < stored.size(); ++i) {
    squares += std::pow(tensors[0].values[i], 2);
    squared_errors += std::pow(tensors[0].values[i] - stored[i], 2);
  }
  CHECK(errors[0] / std::sqrt(squared_errors / squares) == doctest::Approx(1).epsilon(1e-4));
}

TEST_CASE("slabs cover a tensor of any shape with a bounded number of padded values each") {
  for (const std::vector<uint64_t>& dims :
       {std::vector<uint64_t>{1, 1 << 22}, {33, 99'999}, {1 << 24, 3}, {1 << 24}, {7168, 2048, 5}}) {
    Plan plan{};
    plan.entries = {test::must(
        fttw::make_entry("a", dims, fttw::Role::expert_up, tile::Format::fp32, tile::Layout::n_major))};
    uint64_t total_bytes = 0, largest_bytes = 0;
    for (auto slab = next_slab(plan, {}); slab; slab = next_slab(plan, *slab)) {
      const uint64_t bytes = dims.size() == 1
                                 ? 4 * slab->columns
                                 : tile::packed_bytes(tile::Format::fp32, slab->rows, slab->columns);
      total_bytes += bytes;
      largest_bytes = std::max(largest_bytes, bytes);
    }
    CHECK(total_bytes == plan.entries[0].byte_count);
    CHECK(largest_bytes <= 1 << 20);
  }
}

TEST_CASE_FIXTURE(Workshop, "a value that is not finite is refused with its tensor and position") {
  const auto refusal_with = [&](TestTensor tensor, size_t index, float value, Preset preset = Preset::bfp8) {
    tensor.values.at(index) = value;
    return refusal(put("a.gguf", GgufBuilder{{tensor}}.bytes()), with(preset));
  };
  check_says(refusal_with({"a_norm", {9}}, 7, INFINITY), "'a_norm' holds infinity at [7]");
  check_says(refusal_with({"token_embd", {5, 40}}, 5 * 39 + 2, NAN, Preset::fp32),
             "'token_embd' holds NaN at [39, 2]");
  check_says(refusal_with({"ffn_up_exps", {3, 32, 2}}, 96 + 3 * 4 + 1, -INFINITY), "infinity at [1, 4, 1]");
  check_says(refusal_with({"ffn_up", {2, 2}}, 2, 3.4e38F, Preset::bf16),
             "at [1, 0], which rounds to infinity");

  // The position is the checkpoint's, wherever the row was going.
  TestTensor query{"model.layers.0.self_attn.q_proj.weight", {4, 4}};
  query.values[4 * 1 + 3] = NAN;
  put("config.json", R"({"num_attention_heads": 1, "hidden_size": 4})");
  check_says(refusal(put("model.safetensors", safetensors_bytes({query})), with(Preset::bfp8, Rope::gguf)),
             "q_proj.weight' (blk.0.attn_q.weight) holds NaN at [1, 3]");
}

TEST_CASE_FIXTURE(Workshop, "the same bad value is named whichever thread finds one first" *
                                doctest::test_suite("threads")) {
  std::vector<TestTensor> tensors = oversized_tensors();
  tensors[0].values[8492 * 31 + 8191] = tensors[0].values[8192] = tensors[2].values[0] = NAN;
  const std::string path = put("a.gguf", GgufBuilder{tensors}.bytes());
  for (const unsigned threads : {1, 8})
    check_says(test::error_of(try_convert(path, {}, threads)).message, "at [31, 8191]");
}

TEST_CASE_FIXTURE(Workshop, "the old file stays whole during a conversion, and after one that is cut short") {
  const std::string path = put("a.gguf", GgufBuilder{oversized_tensors()}.bytes());
  const Checkpoint checkpoint = test::must(open_checkpoint(path));
  const Plan plan = test::must(make_plan(checkpoint, {}));
  put("out.fttw", "old");

  int reports = 0;
  const Progress cancel_third = [&](uint64_t done, uint64_t total) -> Result<void> {
    CHECK((done > 0 && done < total && test::read_text(output) == "old"));
    if (++reports == 3) return fail(Errc::canceled, "stop");
    return {};
  };
  CHECK(test::error_of(write_artifact(checkpoint, plan, output, 2, cancel_third)).code == Errc::canceled);
  CHECK(reports == 3);

  REQUIRE(truncate(path.c_str(), 100'000) == 0);
  check_says(test::error_of(write_artifact(checkpoint, plan, output, 2)).message, path);
  CHECK(test::read_text(output) == "old");
  CHECK(test::run_ok({"ls", "-A", scratch.path()}) == "a.gguf\nout.fttw\n");
}

TEST_CASE_FIXTURE(Workshop, "a source rewritten in place is refused, and one that is deleted is converted") {
  const std::string bytes = GgufBuilder{oversized_tensors()}.bytes();
  const auto convert_while = [&](const std::function<void(const std::string&)>& meddle, bool at_end) {
    const std::string path = put("a.gguf", bytes);
    const Checkpoint checkpoint = test::must(open_checkpoint(path));
    bool meddled = false;
    return write_artifact(checkpoint, test::must(make_plan(checkpoint, {})), output, 1,
                          [&](uint64_t done, uint64_t total) -> Result<void> {
                            if ((!at_end || done == total) && !std::exchange(meddled, true)) meddle(path);
                            return {};
                          });
  };
  const auto rewrite = [&](const std::string& path) {
    const auto time = std::filesystem::last_write_time(path);
    usleep(10'000);  // File times may advance only with the kernel's tick.
    const float value = NAN;
    test::must(write_exactly(test::must(Descriptor::open(path, O_WRONLY)).get(), bytes.size() - 64,
                             std::as_bytes(std::span{&value, 1}), path));
    std::filesystem::last_write_time(path, time);
  };
  put("out.fttw", "old");
  for (const bool at_end : {false, true})
    check_says(test::error_of(convert_while(rewrite, at_end)).message,
               "a.gguf changed while it was being read");
  CHECK(test::read_text(output) == "old");

  test::must(convert_while([](const std::string& path) { std::filesystem::remove(path); }, false));
  const std::string converted = test::read_text(output);
  CHECK((converted == converted_bytes(put("a.gguf", bytes))));
}

}  // namespace
}  // namespace fttt::convert
