// ft-generate and ft-bench decode, run as a user would.
#include <algorithm>
#include <csignal>
#include <filesystem>

#include "loader/npy/npy.hpp"
#include "tests/support/decoder/reference.hpp"
#include "tests/support/process.hpp"
#include "tests/support/support.hpp"

namespace fttt::test {
namespace {

using Words = std::vector<std::string>;

struct Converted {
  Converted() {
    run_ok({"ft-convert", must(model.save_folder(scratch.path())), "-o", artifact, "--preset", "bf16"});
  }

  Words generate(const Words& more) const {
    Words all = {"ft-generate", artifact};
    all.insert(all.end(), more.begin(), more.end());
    return all;
  }

  TinyModel model{tiny_shape("plain")};
  Scratch scratch;
  std::string artifact = scratch / "tiny.fttw", logits = scratch / "logits.npy";
};

TEST_CASE_FIXTURE(Converted, "ft-generate continues each prompt greedily, with one launch for each step") {
  const std::string json = run_ok(
      generate({"--tokens", "1,2,3", "--tokens", "[40, 010]", "--count", "4", "--logits", logits, "--json"}));
  const npy::Array<float> found = must(npy::read_floats(logits));
  REQUIRE(found.shape == std::vector<uint64_t>{2, 4, 100});
  for (size_t sequence = 0; sequence < 2; sequence++) {
    std::vector<uint32_t> tokens =
        sequence == 0 ? std::vector<uint32_t>{1, 2, 3} : std::vector<uint32_t>{40, 10};
    REQUIRE(json_size(json, fmt::format("/sequences/{}/tokens", sequence)) == 4);
    for (size_t step = 0; step < 4; step++) {
      const std::span row = std::span{found.values}.subspan((sequence * 4 + step) * 100, 100);
      const std::vector<double> wanted = reference_logits(model, tokens);
      CHECK(worst_row_error(row, std::span{wanted}.last(100), 100) < 0.02);
      tokens.push_back(std::ranges::max_element(row) - row.begin());
      CHECK(json_number(json, fmt::format("/sequences/{}/tokens/{}", sequence, step)) == tokens.back());
    }
  }
  CHECK(json_number(json, "/prompt/tokens") == 5);
  CHECK(json_number(json, "/prompt/launches") == 1);
  CHECK(json_number(json, "/prompt/modelled_cycles") > 0);
  REQUIRE(json_size(json, "/steps") == 3);
  CHECK(json_number(json, "/steps/2/launches") == 1);
  CHECK(json_number(json, "/steps/2/seconds") > 0);
  CHECK(json_number(json, "/steps/2/modelled_cycles") > 0);
  CHECK(json_number(json, "/steps/2/dram_read_bytes") > 2 * 2 * 3 * 64 * 96);  // The feed-forward weights.

  // By name, with the arg-max on the card, and traced.
  const std::string device = "fake:state=" + scratch / "card.state";
  run_ok({"ft-load", artifact, "--device", device});
  const std::string text = run_ok({"ft-generate", "tiny", "--tokens", "40 10", "--count", "4", "--device",
                                   device, "--trace", scratch / "token.json"});
  CHECK("[" + text.substr(0, text.find('\n')) + "]" == json_at(json, "/sequences/1/tokens"));
  CHECK(contains(text, "modelled"));
  CHECK(json_size(read_text(scratch / "token.json"), "/traceEvents") > 0);
}

TEST_CASE_FIXTURE(Converted, "ft-generate names the cause of bad input, and leaves no output") {
  const auto refused = [&](int status, Words more, std::string_view words) {
    more.insert(more.end(), {"--logits", logits});
    const std::string message = run_failing(status, generate(more));
    CHECK_MESSAGE(contains(message, words), message);
  };
  refused(1, {"--tokens", "1,100"}, "outside the vocabulary");
  refused(1, {"--tokens", "1,2,3", "--count", "4", "--context", "5"}, "need 6");
  refused(2, {}, "--tokens");
  for (const char* prompt : {"1,,2", "-1", "1.5", "hello", "4294967296"})
    refused(2, {std::string{"--tokens="} + prompt}, "not a token id");
  refused(2, {"--tokens", "[]"}, "at least one");
  refused(2, {"--tokens", "1", "--count", "0"}, "--count");
  refused(2, {"--tokens", "1", "--trace", "token.txt"}, "trace format");
  refused(2, Words(33, "--tokens=1"), "at most 32");
  CHECK(contains(run_failing(1, {"ft-generate", "absent", "--tokens", "1"}), "'absent'"));
  CHECK(contains(run_failing(1, {"ft-generate", data_path("release/v2.fttw"), "--tokens", "1"}), "convert"));
  CHECK(contains(run(generate({"--tokens", "1", "--logits", artifact})).err, "tiny.fttw"));
  CHECK(std::distance(std::filesystem::directory_iterator{scratch.path()}, {}) == 3);
}

TEST_CASE_FIXTURE(Converted, "Ctrl-C stops ft-generate, and leaves no output") {
  // A context past the model's draws a warning, which shows that the command is under way.
  Process process{generate({"--tokens", "1", "--count", "100000", "--logits", logits})};
  process.wait_for_output("context_length");
  process.signal(SIGINT);
  const Outcome outcome = process.wait();
  CHECK(outcome.status != 0);
  CHECK(outcome.out.empty());
  CHECK(std::distance(std::filesystem::directory_iterator{scratch.path()}, {}) == 3);
}

TEST_CASE("ft-bench decode reads every layer's bytes, although the layers share them") {
  const auto bench = [](const std::string& layers) {
    return run_ok({"ft-bench", "decode", "--shape", "128,256,4,2,32,320,biases,head-norms", "--layers",
                   layers, "--format", "bf16", "--context", "64", "--sequences", "2", "--json"});
  };
  const std::string one = bench("1"), three = bench("3");
  CHECK(json_number(three, "/layers_run") == 3);
  const double layer_bytes = 2 * 128 * (128 + 64 + 64 + 128 + 3 * 256) + 2 * 64 * 2 * 64 * 2;
  const double bytes = 3 * layer_bytes + 2 * 128 * 320;
  CHECK(json_number(three, "/limit_tokens_per_second") == doctest::Approx(2 * 512e9 / bytes).epsilon(0.01));
  CHECK(json_number(three, "/dram_read_bytes") - json_number(one, "/dram_read_bytes") >= 2 * layer_bytes);
  CHECK(json_number(three, "/tokens_per_second") ==
        doctest::Approx(2 * 1.35e9 / json_number(three, "/modelled_cycles")));
  CHECK(json_number(three, "/tokens_per_second") < json_number(three, "/limit_tokens_per_second"));

  CHECK(contains(run_failing(2, {"ft-bench", "decode"}), "--model"));
  CHECK(contains(run_failing(2, {"ft-bench", "decode", "--shape", "256,512"}), "six sizes"));
  CHECK(contains(run_failing(2, {"ft-bench", "decode", "--shape", "256,512,4,3,64,320"}), "must divide"));
}

TEST_CASE("ft-bench prompt stays under the matrix units' peak, and takes longer after cached tokens") {
  const auto bench = [](const std::string& cached) {
    return run_ok({"ft-bench", "prompt", "--shape", "128,256,4,2,32,320", "--tokens", "64", "--cached",
                   cached, "--fidelity", "hifi2", "--json"});
  };
  const std::string fresh = bench("0");
  const double weights = 2 * 128 * (128 + 64 + 64 + 128 + 3 * 256),
               products_per_second = 119 * 2048 * 1.35e9 / 2;
  CHECK(json_number(fresh, "/limit_tokens_per_second") == doctest::Approx(products_per_second / weights));
  CHECK(json_number(fresh, "/tokens_per_second") ==
        doctest::Approx(64 / json_number(fresh, "/prompt_seconds")));
  CHECK(json_number(fresh, "/tokens_per_second") < json_number(fresh, "/limit_tokens_per_second"));
  CHECK(json_number(bench("600"), "/prompt_seconds") > json_number(fresh, "/prompt_seconds"));
  CHECK(
      contains(run_failing(2, {"ft-bench", "prompt", "--model", "llama3-8b", "--tokens", "1"}), "--tokens"));
}

}  // namespace
}  // namespace fttt::test
