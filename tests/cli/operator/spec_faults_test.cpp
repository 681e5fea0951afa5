// Faults that the fake's spec injects, met by programs that know nothing of them.
#include "tests/cli/operator/fixture.hpp"

namespace fttt::test {
namespace {

TEST_CASE("dram= shares its size among the banks that are fitted") {
  const std::string json = run_ok({"ft-info", "--json", "--device", "fake:board=p100a,dram=1GiB"});
  CHECK(json_number(json, "/cards/0/banks/0/bytes") == 146 << 20);
  const std::string whole = run_ok({"ft-info", "--json", "--device", "fake:dram=32G"});
  CHECK(json_at(whole, "/cards/0/banks") == json_at(run_ok({"ft-info", "--json"}), "/cards/0/banks"));
}

TEST_CASE_FIXTURE(StagedCard, "a small DRAM runs out, and a state file is not cut down to fit one") {
  const auto generate = [&](const std::string& spec) {
    return std::vector<std::string>{"ft-generate", artifact,    "--tokens", "1",        "--count",
                                    "1",           "--context", "500000",   "--device", spec};
  };
  CHECK(contains(run(generate(device)).err, "do not fit"));

  const std::string state = "state=" + scratch / "large.state";
  run_ok({"ft-load", artifact, "--device", "fake:" + state});
  run_ok({"ft-info", "--self-test", "--device", "fake:harvest=2+3+4+5+6+7+10+11+12+13+14+15+16," + state});
  CHECK(
      contains(run_failing(1, {"ft-load", "--status", "--device", "fake:dram=128M," + state}), "more DRAM"));
}

TEST_CASE_FIXTURE(StagedCard, "faults in the spec reach any command, and leave the state file sound") {
  const auto multiply = [&](const std::string& fault) {
    return run({"ft-matmul", "tiny", "blk.0.ffn_up.weight", "--rows", "1", "--check", "--device",
                device + "," + fault});
  };
  CHECK(contains(multiply("fail-access=300").err, "access 300"));
  CHECK(contains(multiply("lose-card=0").err, "all ones"));
  CHECK(multiply("lose-card=10s").status == 0);
  const Outcome stalled = run({"ft-matmul", "tiny", "blk.0.ffn_up.weight", "--rows", "1", "--check",
                               "--device", device + ",stall=1+2@1us"});
  CHECK(stalled.status == 0);
  CHECK(contains(stalled.err, "core (1, 2) does not answer"));
  CHECK(contains(run_ok({"ft-load", "--verify", "tiny", "--device", device}), "'tiny' verified"));
  CHECK(contains(run_failing(1, {"ft-load", "--verify", "tiny", "--device", device + ",bad-dram=0+9M+1"}),
                 "is damaged"));
}

TEST_CASE("a bad fault is refused with its remedy") {
  for (const auto& [option, remedy] :
       std::vector<std::pair<std::string, std::string>>{{"dram=1.5G", "whole number"},
                                                        {"dram=64M", "128M to 32G"},
                                                        {"dram=99999999999999G", "a size"},
                                                        {"stall=9+2", "not a working core"},
                                                        {"stall=1+2@5", "us, ms or s"},
                                                        {"lose-card=on", "us, ms or s"},
                                                        {"fail-access=0", "from 1"},
                                                        {"bad-dram=1+4G+1", "ends at 4G"},
                                                        {"bad-dram=1", "as in"},
                                                        {"dram=128M,bad-dram=1+1G+1", "outside"},
                                                        {"throttle=on", "power or"},
                                                        {"corrected-errors=1+256", "to 255"}}) {
    CHECK(contains(run_failing(1, {"ft-info", "--device", "fake:" + option}), remedy));
  }
}

}  // namespace
}  // namespace fttt::test
