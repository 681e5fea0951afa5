// Today's library and commands on the files that release 0.1.0 stored, which tests/data/release/README.md
// lists.
#include "tests/device/release/records.hpp"
#include "tests/support/process.hpp"

namespace fttt::test::release {
namespace {

struct Stored {
  Stored() { run_ok({"tar", "-C", scratch.path(), "-xzf", data_path("release/stored.tar.gz")}); }

  static void check_staged(const std::string& spec, const Lines& names) {
    const ft_tt::Device device{open_handle(spec)};
    for (const std::string& name : names) {
      ft_tt_model* model = nullptr;
      succeed(ft_tt_model_attach(device.get(), name.c_str(), &model));
      check_against(name, lines_of(device.get(), model));
    }
  }

  Scratch scratch;
};

}  // namespace

TEST_CASE_FIXTURE(Stored,
                  "models that release 0.1.0 staged attach, also after today's library has staged more") {
  check_staged("fake:board=p100a,state=" + scratch / "p100a.dram", {"v3"});

  const std::string spec = "fake:state=" + scratch / "p150a.dram";
  CHECK(json_size(run_ok({"ft-load", "--status", "--json", "--device", spec}), "/models") == 3);
  check_staged(spec, {"v1", "v2", "v3"});
  const std::string again = run_ok({"ft-load", data_path("release/v3.fttw"), "--json", "--device", spec});
  CHECK(json_number(again, "/uploaded_tensors") == 0);  // The stored hashes still mean the same.
  run_ok({"ft-load", data_path("fttw/valid/v2-wide.fttw"), "--device", spec});
  check_staged(spec, {"v1", "v2", "v3"});
}

TEST_CASE_FIXTURE(Stored, "models that release 0.1.0 staged outlast a product on other banks") {
  const std::string spec = "fake:state=" + scratch / "p100a.dram";
  for (const char* other : {"", ",untrained-bank=0", ",untrained-bank=4"})
    run_ok({"ft-matmul", data_path("release/v2.fttw"), "blk.0.attn_q.weight", "--rows", "1", "--device",
            spec + other});
  check_staged(spec + ",board=p100a", {"v3"});
}

TEST_CASE_FIXTURE(Stored, "a raw trace of release 0.1.0 decodes to the same events and flows") {
  for (const std::string name : {"trace.csv", "trace.flows.csv"}) {
    run_ok({"ft-trace", scratch / "trace.npy", "-o", scratch / name});
    CHECK(read_text(scratch / name) == read_text(data_path("release/" + name)));
  }
}

}  // namespace fttt::test::release
