// Families that we do not know: --generic, --transpose and --skip.
#include "tests/cli/convert/folder.hpp"
#include "tests/support/property.hpp"

namespace fttt::convert {
namespace {

Folder tiny_gpt2() {
  return {{{"model_type", "gpt2"}},
          {{"wte.weight", {8, 5}, 1},
           {"h.0.ln_1.weight", {8}, 2},
           {"h.0.attn.bias", {4, 4, 1, 1}, 3},
           {"h.0.attn.c_proj.weight", {8, 8}, 4},
           {"h.0.attn.c_attn.weight", {24, 8}, 5},
           {"h.0.attn.c_attn.bias", {24}, 6}}};
}

TEST_CASE_FIXTURE(Workshop, "following the hints for GPT-2 gives its matrices the right way round") {
  Folder folder = tiny_gpt2();
  for (const bool configured : {true, false}) {
    if (!configured) folder.config = nullptr;
    std::vector<std::string> command = {"ft-convert", folder.save(*this), "-o", output, "--preset", "fp32"};
    const std::string first = test::run_failing(1, command);
    check_says(first, "--generic");
    CHECK_FALSE((test::contains(first, "--family") || test::contains(first, "--role")));
    command.emplace_back("--generic");
    check_says(test::run_failing(1, command), "give --transpose '*.c_*.weight'");
    command.insert(command.end(), {"--transpose", "*.c_*.weight", "--json"});
    const test::Outcome outcome = test::run(command);
    check_says(outcome.err, "rows are looked up: 'wte.weight'");
    CHECK(test::json_at(outcome.out, "/architecture") == "");

    const fttw::Artifact artifact = test::must(fttw::Artifact::open(output));
    CHECK(artifact.header().flags == 0);
    CHECK(artifact.entries().size() == folder.tensors.size());
    for (const TestTensor& tensor : folder.tensors) {
      const bool is_conv1d = test::contains(tensor.name, ".c_") && tensor.dims.size() == 2;
      CHECK(values_of(artifact, tensor.name) == (is_conv1d ? transposed(tensor) : tensor).values);
      CHECK(entry_of(artifact, tensor.name).layout == (is_conv1d ? 1 : 0));
    }
    check_says(test::run_failing(1, {"ft-convert", scratch.path(), "-o", output, "--family", "llama",
                                     "--role", "*=projection"}),
               "is stored [inputs, outputs]");
  }
}

TEST_CASE_FIXTURE(Workshop, "GPT-2's names on ordinary matrices need no --transpose, and refuse it") {
  Folder folder = tiny_gpt2();
  folder.config["model_type"] = "gpt_bigcode";
  folder.at("h.0.attn.c_attn.weight").dims = {8, 24};
  test::run_ok({"ft-convert", folder.save(*this), "-o", output, "--generic"});
  check_says(
      test::run_failing(1, {"ft-convert", scratch.path(), "-o", output, "--generic", "--transpose", "*.c_*"}),
      "leave it out of --transpose");
}

TEST_CASE_FIXTURE(Workshop, "a matrix is held against its bias, and casts doubt on square ones") {
  const Folder folder{nullptr, {{"a.kernel", {6, 4}}, {"a.bias", {6}}, {"b.kernel", {4, 4}}}};
  std::vector<std::string> command = {"ft-convert", folder.save(*this), "-o", output, "--generic"};
  check_says(test::run_failing(1, command),
             "'a.kernel', of shape [4, 6], does not have the outputs of its bias");
  command.insert(command.end(), {"--transpose", "a.kernel"});
  check_says(test::run(command).err, "the square matrix 'b.kernel'");
  command.insert(command.end(), {"--transpose", "a.bias"});
  check_says(test::run_failing(1, command), "--transpose 'a.bias' matches no matrix");
}

TEST_CASE_FIXTURE(Workshop, "--generic claims nothing of a family that we know, and ignores its settings") {
  Folder folder = Folder::decoder("llama");
  folder.drop("lm_head.weight").save(*this);
  put("config.json",
      R"({"model_type": "llama", "hidden_size": [1, 2], "limit": [-Infinity, NaN], "a": "\"NaN"})");
  test::run_ok({"ft-convert", scratch.path(), "-o", output, "--generic", "--preset", "fp32"});
  const fttw::Artifact artifact = test::must(fttw::Artifact::open(output));
  CHECK(artifact.header().flags == 0);
  CHECK(artifact.entries().size() == folder.tensors.size());
  for (const TestTensor& tensor : folder.tensors) CHECK(values_of(artifact, tensor.name) == tensor.values);
  check_says(
      test::run_failing(1, {"ft-convert", scratch.path(), "-o", output, "--generic", "--rope", "split-half"}),
      "drop --rope");
  test::run_failing(2, {"ft-convert", scratch.path(), "-o", output, "--generic", "--family", "llama"});
  check_says(test::run_failing(1, {"ft-convert", sample("llama.gguf"), "-o", output, "--generic"}),
             "drop --generic");
}

TEST_CASE_FIXTURE(Workshop, "--skip works on any element type") {
  for (const auto& [dtype, bytes] : {std::pair{"I64", 48}, {"BOOL", 6}, {"F4", 3}, {"NEW_TYPE", 5}}) {
    Folder folder = Folder::decoder("llama");
    const std::string expected = converted_bytes(folder.save(*this));
    TestTensor ids{"position_ids", {6, 1}};
    ids.dtype = dtype;
    ids.bytes.assign(bytes, '\1');
    folder.tensors.insert(folder.tensors.begin(), ids);
    check_says(refusal(folder.save(*this)),
               fmt::format("type '{}'; if it is not a weight, give --skip", dtype));
    Options options;
    options.skips = {{"position_ids", true}};
    CHECK((converted_bytes(scratch.path(), options) == expected));
  }
}

TEST_CASE_FIXTURE(Workshop,
                  "--transpose gives the artifact of the transposed file, in any shape and container") {
  const auto agrees = [&](const std::vector<uint64_t>& dims, bool gguf) {
    const auto file = [&](const TestTensor& tensor) {
      return put("a", gguf ? GgufBuilder{{tensor}}.bytes() : safetensors_bytes({tensor}));
    };
    const TestTensor tensor{"ffn_up", dims};
    const std::string expected = converted_bytes(file(tensor));
    Options options;
    options.transposes = {{"ffn_up", true}};
    return converted_bytes(file(transposed(tensor)), options) == expected;
  };
  CHECK(agrees({8192 + 40, 35}, false));
  CHECK(agrees({33, 2100, 2}, false));
  test::check_property(30, [&] {
    const std::vector<uint64_t> dims{test::pick<uint64_t>(1, 70), test::pick<uint64_t>(1, 70),
                                     test::pick<uint64_t>(1, 3)};
    RC_ASSERT(agrees(dims, test::pick(0, 1) == 0));
  });
}

}  // namespace
}  // namespace fttt::convert
