// The commands on a list of cards.
#include "tests/support/decoder/tiny_model.hpp"
#include "tests/support/process.hpp"
#include "tests/support/support.hpp"

namespace fttt::test {
namespace {

TEST_CASE("every command takes a list, and gives one card's bits") {
  const Scratch scratch;
  const std::string artifact = must(convert_model(
      must(TinyModel{tiny_shape("plain")}.save_folder(scratch.path())), scratch / "tiny.fttw", {}));
  const std::string first = "fake:state=" + scratch / "first", second = "fake:state=" + scratch / "second";
  const std::vector<std::string> list = {"FTTT_DEVICE=" + first + ";" + second};

  CHECK(json_number(run_ok({"ft-load", artifact, "--verify", "--json"}, list), "/banks") == 16);
  CHECK(json_at(run_ok({"ft-load", "--status", "--json"}, list), "/models/0/name") == "tiny");
  CHECK(json_size(run_ok({"ft-info", "--json"}, list), "/cards") == 2);

  const auto result_of = [&](std::vector<std::string> command, const std::vector<std::string>& environment) {
    command.insert(command.begin() + 1, environment.empty() ? artifact : "tiny");
    command.push_back(scratch / "out.npy");
    run_ok(command, environment);
    return read_file(command.back());
  };
  for (const std::vector<std::string>& command : std::vector<std::vector<std::string>>{
           {"ft-matmul", "blk.0.ffn_up.weight", "--rows", "3", "--check", "-o"},
           {"ft-generate", "--tokens", "1,99", "--count", "2", "--logits"}})
    CHECK(result_of(command, list) == result_of(command, {}));

  CHECK(contains(run_failing(1, {"ft-generate", "tiny", "--tokens", "1", "--device", second + ";" + first}),
                 "the first card (" + second + ") has part 2 of 2"));
  CHECK(
      contains(run_failing(1, {"ft-generate", "tiny", "--tokens", "1", "--logits", scratch / "second"}, list),
               "would be overwritten"));
  run_ok({"ft-load", "--unload", "tiny"}, list);
  CHECK(json_size(run_ok({"ft-load", "--status", "--json", "--device", second}), "/models") == 0);
}

}  // namespace
}  // namespace fttt::test
