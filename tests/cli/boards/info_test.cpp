#include "tests/support/process.hpp"
#include "tests/support/support.hpp"

namespace fttt::test {
namespace {

const std::string worn_board = "fake:board=p100a,harvest=3+12,missing-bank=2,untrained-bank=5";

TEST_CASE("ft-info draws the mesh with what is harvested, and lists the banks and the problems") {
  const std::string text = run_ok({"ft-info", "--device", worn_board});
  for (const char* line : {"  board     p100a\n", "  cores     120 in 10 rows and 12 columns, 0 busy\n",
                           "  mesh x  0  1  2  3  4  5  6  7  8  9 10 11 12 13 14 15 16\n",
                           "    y  2  1  .  .  x  .  .  .  .     x  .  .  x  .  .  .  .\n",
                           "    y  4  x  .  .  x  .  .  .  .     6  .  .  x  .  .  .  .\n",
                           "  core x     1  2     3  4  5  6        7 10    11 12 13 14\n",
                           "  left out  physical 2: fused off\n",
                           "  bank 0    physical 4: 3.98 GiB, at (17, 14) on NoC 0 and (17, 13) on NoC 1\n",
                           "  problem   physical DRAM bank 5 failed"}) {
    CHECK_MESSAGE(contains(text, line), text);
  }
}

TEST_CASE("ft-info --json says the same, for the device in the environment") {
  const std::string json = run_ok({"ft-info", "--json"}, {"FTTT_DEVICE=" + worn_board});
  CHECK(json_size(json, "/cards") == 1);
  CHECK(json_at(json, "/cards/0/board") == "p100a");
  CHECK(json_number(json, "/cards/0/cores") == 120);
  CHECK(json_at(json, "/cards/0/harvested_columns") == "[3,12]");
  CHECK(json_size(json, "/cards/0/banks") == 6);
  CHECK(json_number(json, "/cards/0/banks/1/bank") == 7);
  CHECK(json_number(json, "/cards/0/banks/1/working_bank") == 1);
  CHECK(json_size(json, "/cards/0/absent_banks") == 2);
  CHECK(json_size(json, "/cards/0/problems") == 1);
  CHECK(json_at(json, "/cards/0/pcie") == "null");
}

TEST_CASE("ft-info fails in one line when the device cannot be opened") {
  CHECK(contains(run_failing(1, {"ft-info", "--device", "gpu\n0"}), "card:N"));
  CHECK(contains(run_failing(1, {"ft-info", "--device", "fake:harvest=8"}), "harvest"));
  run_failing(2, {"ft-info", "fake"});
}

TEST_CASE("a benchmark's --device wins over the environment") {
  for (const char* name : {"matmul", "prefill", "token"}) {
    CHECK(contains(run_failing(1, {"ft-bench", name, "--device", "given"}, {"FTTT_DEVICE=set"}), "'given'"));
    CHECK(contains(run_failing(1, {"ft-bench", name, "--json"}, {"FTTT_DEVICE=set"}), "'set'"));
  }
}

}  // namespace
}  // namespace fttt::test
