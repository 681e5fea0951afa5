// ft-matmul, run as a user would.
#include <unistd.h>

#include <cmath>
#include <csignal>

#include "loader/artifact/writer.hpp"
#include "loader/npy/npy.hpp"
#include "tests/support/process.hpp"
#include "tests/support/support.hpp"

namespace fttt::test {
namespace {

using Arguments = std::vector<std::string>;

Arguments wide_matmul(const Arguments& more) {
  Arguments all = {"ft-matmul", data_path("fttw/valid/v2-wide.fttw"), "blk.0.ffn_gate.weight"};
  all.insert(all.end(), more.begin(), more.end());
  return all;
}

std::string save_floats(const std::string& path, const std::vector<uint64_t>& shape,
                        const std::vector<float>& values) {
  must(npy::write_floats(path, shape, values));
  return path;
}

}  // namespace

TEST_CASE("ft-matmul writes the product and reports the launch") {
  const Scratch scratch;
  const std::string json =
      run_ok(wide_matmul({"-x", data_path("fttw/matmul/wide.x.npy"), "-o", scratch / "y.npy", "--group",
                          "2x4", "--leader", "1", "--repeat", "3", "--check", "--json"}));
  const auto y = must(npy::read_floats(scratch / "y.npy"));
  const auto wanted = must(npy::read_floats(data_path("fttw/matmul/wide.y.npy")));
  REQUIRE(y.shape == wanted.shape);
  double errors = 0;
  double values = 0;
  for (size_t i = 0; i < y.values.size(); i++) {
    errors += std::pow(y.values[i] - wanted.values[i], 2);
    values += std::pow(wanted.values[i], 2);
  }
  CHECK(std::sqrt(errors / values) < 1e-3);
  CHECK(json_number(json, "/relative_rms_error") / std::sqrt(errors / values) ==
        doctest::Approx(1).epsilon(0.01));
  CHECK(json_number(json, "/cores") == 8);
  CHECK(json_number(json, "/boots") == 1);
  CHECK(json_number(json, "/launches") == 3);
  CHECK(json_number(json, "/max_destinations") == 4);
  CHECK(json_number(json, "/dram_read_bytes") == 4 * 16 * 1088);
  CHECK(json_number(json, "/modelled_cycles") > 4 * 16 * 1088 / 380);
  CHECK(json_size(json, "/multicast_groups/0/rectangles") == 3);
}

TEST_CASE("ft-matmul takes one row, addends and a staged model") {
  const Scratch scratch;
  const std::string device = "FTTT_DEVICE=fake:state=" + scratch / "card";
  run_ok({"ft-load", data_path("fttw/valid/v2-wide.fttw")}, {device});
  const std::string x = save_floats(scratch / "x.npy", {128}, std::vector<float>(128));
  std::vector<float> bias(512, 1.5);
  bias[7] = -2;
  save_floats(scratch / "b.npy", {512}, bias);
  for (const char* addend : {"--bias", "--accumulate"}) {
    run_ok({"ft-matmul", "v2-wide", "blk.0.ffn_gate.weight", "-x", x, "-o", scratch / "y.npy", addend,
            scratch / "b.npy", "--relu"},
           {device});
    const auto y = must(npy::read_floats(scratch / "y.npy"));
    CHECK(y.shape == std::vector<uint64_t>{1, 512});
    CHECK(y.values[6] == 1.5);
    CHECK(y.values[7] == 0);
  }
  run_ok({"ft-load", data_path("fttw/valid/v2-wide.fttw"), "--name", "like/a.fttw"}, {device});
  const std::string json = run_ok(
      {"ft-matmul", "like/a.fttw", "blk.0.ffn_gate.weight", "--rows", "5", "--check", "--explain", "--json"},
      {device});
  CHECK(json_number(json, "/relative_rms_error") < 1e-3);
  CHECK(contains(json_at(json, "/explanation"), "TMATMUL"));
}

TEST_CASE("ft-matmul names what is wrong, and leaves no output") {
  const Scratch scratch;
  const std::string y = scratch / "y.npy";
  const std::string good = data_path("fttw/matmul/wide.x.npy");
  std::vector<float> values(256, 1);
  CHECK(
      contains(run_failing(1, wide_matmul({"-x", save_floats(scratch / "t.npy", {128, 2}, values), "-o", y})),
               "transposed"));
  values[130] = NAN;
  CHECK(
      contains(run_failing(1, wide_matmul({"-x", save_floats(scratch / "n.npy", {2, 128}, values), "-o", y})),
               "row 1, column 2"));
  CHECK(contains(run_failing(1, wide_matmul({"-x", good, "-o", y, "--expert", "1"})), "not an expert stack"));
  CHECK(contains(run_failing(1, wide_matmul({"-x", good, "-o", y, "--group", "6x6"})), "36 members"));
  CHECK(contains(run_failing(1, wide_matmul({"-x", good, "-o", y, "--trace", scratch / "none/t.svg"})),
                 "t.svg"));
  CHECK(contains(run_failing(2, wide_matmul({"-x", good, "-o", y, "--group", "2by4"})), "ROWSxCOLUMNS"));
  CHECK(contains(run_failing(2, wide_matmul({"-x", good})), "-o"));
  CHECK(contains(run_failing(1, wide_matmul({"-x", scratch / "n.npy", "-o", scratch / "n.npy"})),
                 "overwritten"));
  CHECK(contains(run_failing(1, wide_matmul({"-x", good, "-o", y, "--device", "fake:seed=1,state=" + y})),
                 "overwritten"));
  CHECK(contains(run_failing(1, wide_matmul({"-x", good, "-o", y, "--trace", scratch / "./y.npy"})),
                 "overwritten"));
  CHECK(contains(run_failing(1, wide_matmul({"-x", good, "-o", scratch / "y.names.json", "--trace", y})),
                 "overwritten"));
  const std::string experts = data_path("fttw/valid/v3-experts.fttw");
  CHECK(contains(run_failing(1, {"ft-matmul", experts, "blk.0.ffn_up_exps.weight", "--rows", "1", "-o", y}),
                 "from 0 to 2"));
  CHECK(contains(run_failing(1, {"ft-matmul", "absent", "w", "--rows", "1", "-o", y}), "absent"));
  CHECK(access(y.c_str(), F_OK) != 0);
}

TEST_CASE("no output replaces a model, a card's state or another output") {
  const Scratch scratch;
  run_ok({"ft-load", data_path("fttw/valid/v2-wide.fttw"), "--device", "fake:state=" + scratch / "card.npy"});
  write_text(scratch / "model.npy", read_text(data_path("fttw/valid/v2-wide.fttw")));
  write_text(scratch / "source.npy", read_text(data_path("fttw/convert/tiny-llama.gguf")));
  for (const char* name : {"card.npy", "model.npy", "source.npy"}) {
    for (const char* option : {"-o", "--trace"})
      CHECK(contains(run_failing(1, wide_matmul({"--rows", "1", option, scratch / name})), "would replace"));
  }
  CHECK(contains(
      run_failing(1, {"ft-convert", data_path("fttw/convert/tiny-llama.gguf"), "-o", scratch / "card.npy"}),
      "state file"));
  CHECK(contains(run_failing(1, wide_matmul({"--rows", "1", "-o", scratch / "R.names.json", "--trace",
                                             scratch / "R.NPY"})),
                 "overwritten"));
}

TEST_CASE("--timeout holds for a traced launch, and for one larger than the ring") {
  const Scratch scratch;
  const std::vector<float> values(size_t{4096} * 1024, 1);
  must(fttw::write(scratch / "w.fttw", std::array{fttw::Matrix{"ffn_up", {4096, 1024}, values}}));
  for (const Arguments& more :
       {Arguments{"--rows", "256", "--trace", scratch / "t.csv"}, {"--rows", "256"}}) {
    Arguments all = {"ft-matmul", scratch / "w.fttw", "ffn_up", "--group", "1x1", "--timeout", "0.001"};
    all.insert(all.end(), more.begin(), more.end());
    CHECK(contains(run_failing(1, all), "has not finished after 1 ms"));
  }
}

TEST_CASE("the examples in C and C++ give the sum of a weight's first row") {
  const Scratch scratch;
  const std::string device = "FTTT_DEVICE=fake:state=" + scratch / "card";
  std::vector<float> values(40 * 3);
  for (size_t k = 0; k < 40; k++) values[k] = static_cast<float>(k);
  must(fttw::write(scratch / "model.fttw", std::array{fttw::Matrix{"blk.0.ffn_up.weight", {40, 3}, values}}));
  const std::array examples = {build_path("examples/multiply-cpp"), build_path("examples/multiply-c")};
  for (const std::string& example : examples) CHECK(contains(run_failing(1, {example}, {device}), "'model'"));
  run_ok({"ft-load", scratch / "model.fttw"}, {device});
  for (const std::string& example : examples) CHECK(run_ok({example}, {device}) == "y[0] = 780\n");
}

TEST_CASE("Ctrl-C ends ft-matmul with one line and no output") {
  const Scratch scratch;
  Process process{wide_matmul({"--rows", "32", "-o", scratch / "y.npy", "--repeat", "4000000000"}),
                  {"FTTT_DEVICE=fake:state=" + scratch / "card"}};
  // The handler is in place before the device, and so its state file, is opened.
  for (int tries = 0; tries < 10'000 && access((scratch / "card").c_str(), F_OK) != 0; tries++)
    usleep(10'000);
  usleep(100'000);
  process.signal(SIGINT);
  const Outcome outcome = process.wait();
  CHECK(outcome.status == 1);
  CHECK(contains(outcome.err, "interrupted"));
  CHECK(access((scratch / "y.npy").c_str(), F_OK) != 0);
}

}  // namespace fttt::test
