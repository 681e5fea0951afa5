#include <unistd.h>

#include <chrono>
#include <csignal>

#include "tests/cli/convert/fixture.hpp"

namespace fttt::convert {
namespace {

TEST_CASE_FIXTURE(Workshop, "the report lists every tensor, worst first") {
  const std::vector<std::string> command = {"ft-convert", sample("qwen3"), "-o",       output,
                                            "--format",   "*ffn_up*=bfp4", "--format", "*ffn_down*=Bfp6_b"};
  const test::Outcome table = test::run(command);
  CHECK(table.err.empty());
  CHECK(table.out.find("blk.0.ffn_up.weight") < table.out.find("blk.0.ffn_down.weight"));
  CHECK(table.out.find("blk.0.ffn_down.weight") < table.out.find("blk.0.ffn_gate.weight"));

  std::vector<std::string> with_json = command;
  with_json.emplace_back("--json");
  const std::string json = test::run_ok(with_json);
  const fttw::Artifact artifact = test::must(fttw::Artifact::open(output));
  CHECK(test::json_size(json, "/tensors") == artifact.entries().size());
  CHECK(test::json_number(json, "/bytes") == artifact.bytes().size());
  CHECK(test::json_at(json, "/architecture") == "qwen3");
  CHECK(test::json_at(json, "/tensors/0/source_name") == "model.layers.0.mlp.up_proj.weight");
  CHECK(test::json_at(json, "/tensors/1/format") == "bfp6_b");
  CHECK(test::json_number(json, "/tensors/0/relative_rms_error") > 0.05);
}

TEST_CASE_FIXTURE(Workshop, "names stay text, and a matrix of zeros draws a warning") {
  TestTensor blank{"ffn_up\x1B[2J\"", {2, 2}};
  blank.values = {0, 0, 0, 0};
  const std::string path = put("a.gguf", GgufBuilder{{blank}}.bytes());
  const test::Outcome outcome = test::run({"ft-convert", path, "-o", output});
  CHECK(outcome.status == 0);
  check_says(outcome.err, "is all zeros");
  CHECK_FALSE(test::contains(outcome.out + outcome.err, "\x1B"));
  CHECK(test::json_at(test::run_ok({"ft-convert", path, "-o", output, "--json"}), "/tensors/0/name") ==
        blank.name);
}

TEST_CASE_FIXTURE(Workshop, "wrong usage exits with 2, and a failure with 1") {
  const std::string source = sample("llama.gguf");
  check_says(test::run_failing(2, {"ft-convert", source, "-o", output, "--format", "*=int8"}), "bfp8_b");
  check_says(test::run_failing(2, {"ft-convert", source, "-o", output, "--role", "projection"}), "embedding");
  check_says(test::run_failing(2, {"ft-convert", source, "-o", output, "--preset", "q4"}), "production");
  check_says(test::run_failing(1, {"ft-convert", scratch / "absent", "-o", output}), "absent");
  CHECK(access(output.c_str(), F_OK) != 0);
}

TEST_CASE_FIXTURE(Workshop, "no file of the source is overwritten, under any name") {
  const std::string folder = copy("mixtral"), shard = folder + "/model-00003-of-00003.safetensors";
  REQUIRE(symlink(shard.c_str(), (scratch / "link").c_str()) == 0);
  for (const std::string& target :
       {shard, scratch / "link", folder + "/config.json", folder + "/model.safetensors.index.json"}) {
    check_says(test::run_failing(1, {"ft-convert", folder, "-o", target}), "overwrite its own source");
  }
  test::run_ok({"diff", "-r", folder, sample("mixtral")});
}

TEST_CASE_FIXTURE(Workshop, "no other checkpoint is overwritten, whatever its name, but an artifact is") {
  const std::vector<std::string> command = {"ft-convert", sample("llama.gguf"), "-o", output};
  const std::vector<TestTensor> tensors = {{"ffn_up", {2, 2}}};
  for (const std::string& bytes :
       {GgufBuilder{tensors}.bytes(), safetensors_bytes(tensors), std::string{"tjgg"},
        std::string{"\x80\x02}"}, std::string{"PK\x03\x04model/data.pkl"}}) {
    put("out.fttw", bytes);
    check_says(test::run_failing(1, command), "would replace a checkpoint");
    CHECK(test::read_text(output) == bytes);
  }
  put("out.fttw", "");
  test::run_ok(command);
  test::run_ok(command);
  test::run_ok({"ft-convert", sample("llama.gguf"), "-o", "/dev/null"});
}

TEST_CASE_FIXTURE(Workshop, "standard output gets the artifact and no report, and a full one is an error") {
  CHECK((test::run_ok({"ft-convert", sample("llama"), "-o", "/dev/stdout"}) ==
         converted_bytes(sample("llama"))));
  check_says(
      test::run_failing(1, {"sh", "-c", "\"$0\" --help >/dev/full", test::build_path("bin/ft-convert")}),
      "cannot write standard output");
}

TEST_CASE_FIXTURE(Workshop, "running out of room leaves the old file and nothing else") {
  put("out.fttw", "old");
  const std::string message = test::run_failing(
      1, {"prlimit", "--fsize=4000", test::build_path("bin/ft-convert"), sample("llama"), "-o", output});
  check_says(message, output);
  CHECK(test::read_text(output) == "old");
  CHECK(test::run_ok({"ls", "-A", scratch.path()}) == "out.fttw\n");
}

bool has_opened_output(pid_t pid, const std::string& folder, const std::string& source) {
  for (int fd = 3; fd < 64; ++fd) {
    char target[4096] = {};
    if (readlink(fmt::format("/proc/{}/fd/{}", pid, fd).c_str(), target, sizeof target - 1) < 0) continue;
    if (std::string_view{target}.starts_with(folder) && target != source) return true;
  }
  return false;
}

TEST_CASE_FIXTURE(Workshop, "a signal in mid-conversion leaves the old file") {
  // A sparse 2 GiB source, which takes far longer to convert than the signal takes to arrive.
  TestTensor huge{"ffn_up", {1}};
  huge.dims = {1 << 14, 1 << 15};
  const std::string path = put("a.gguf", GgufBuilder{{huge}}.bytes());
  REQUIRE(truncate(path.c_str(), (1LL << 31) + 4096) == 0);
  put("out.fttw", "old");

  for (const int signal : {SIGTERM, SIGKILL}) {
    test::Process process{{"ft-convert", path, "-o", output, "--threads", "2", "--preset", "bfp4"}};
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes{1};
    while (!has_opened_output(process.pid(), scratch.path(), path) &&
           std::chrono::steady_clock::now() < deadline)
      usleep(500);
    process.signal(signal);
    CHECK(process.wait().status == (signal == SIGTERM ? 1 : 128 + SIGKILL));
    CHECK(test::read_text(output) == "old");
  }
}

}  // namespace
}  // namespace fttt::convert
