#include "tests/cli/operator/fixture.hpp"

namespace fttt::test {
namespace {

std::string failed_report(const std::string& device, const std::vector<std::string>& more = {}) {
  std::vector<std::string> words{"ft-info", "--self-test", "--json", "--device", device};
  words.insert(words.end(), more.begin(), more.end());
  const Outcome outcome = run(words);
  CHECK(outcome.status == 1);
  CHECK(contains(outcome.err, "failed the self-test"));
  return outcome.out;
}

TEST_CASE_FIXTURE(StagedCard, "the self-test passes on a sound card, and keeps what is staged") {
  const std::string report = run_ok({"ft-info", "--self-test", "--device", device});
  for (const char* part : {"self-test passed", "10 of 10 passed", "8 of 8 passed", "telemetry  1=00000400"})
    CHECK_MESSAGE(contains(report, part), report);
  CHECK(contains(run_ok({"ft-load", "--verify", "tiny", "--device", device}), "'tiny' verified"));
}

TEST_CASE_FIXTURE(StagedCard, "the self-test names each bad core and bank, and no other") {
  const std::string report =
      failed_report(device + ",dirty=arithmetic,dirty-core=1+5,stall=1+7,bad-dram=3+10000K+1");
  CHECK(json_number(report, "/cards/0/self_test/cores_passed") == 8);
  CHECK(json_number(report, "/cards/0/self_test/banks_passed") == 7);
  REQUIRE(json_size(report, "/cards/0/self_test/faults") == 3);
  CHECK(json_at(report, "/cards/0/self_test/faults/0/part") == "bank 3");
  CHECK(contains(json_at(report, "/cards/0/self_test/faults/0/message"), "0x9c4000"));
  CHECK(json_at(report, "/cards/0/self_test/faults/1/part") == "core (1, 5)");
  CHECK(json_at(report, "/cards/0/self_test/faults/2/part") == "core (1, 7)");
  CHECK(contains(json_at(report, "/cards/0/self_test/warnings/0"), "a known product came out wrong"));
}

TEST_CASE_FIXTURE(StagedCard,
                  "the self-test does not blame cores for a bad bank, and says what it left out") {
  const std::string report = failed_report(device + ",bad-dram=0+9M+7M");
  REQUIRE(json_size(report, "/cards/0/self_test/faults") == 2);
  CHECK(contains(json_at(report, "/cards/0/self_test/faults/1/message"), "no core was tested"));
  CHECK(contains(json_at(failed_report(device + ",untrained-bank=1"), "/cards/0/self_test/warnings"),
                 "only 16 KiB"));
}

TEST_CASE_FIXTURE(StagedCard, "--all-dram finds the last byte of a bank") {
  const std::string report = failed_report(device + ",bad-dram=7+16777215+1", {"--all-dram"});
  CHECK(json_at(report, "/cards/0/self_test/faults/0/part") == "bank 7");
}

TEST_CASE_FIXTURE(StagedCard, "a card that is lost in mid-test, or lacks a bank, still gets its report") {
  CHECK(
      contains(json_at(failed_report(device + ",lose-card=200ms"), "/cards/0/self_test/faults"), "all ones"));
  CHECK(json_at(failed_report(device + ",untrained-bank=1"), "/cards/0/self_test/faults/0/part") ==
        "physical bank 1");
  CHECK(contains(run_ok({"ft-load", "--verify", "tiny", "--device", device}), "'tiny' verified"));
}

}  // namespace
}  // namespace fttt::test
