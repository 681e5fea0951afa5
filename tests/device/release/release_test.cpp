// Today's library against what release 0.1.0 stored and computed. tests/data/release/README.md lists the
// files.
#include <sstream>

#include "runtime/capi/handles.hpp"
#include "tests/support/card.hpp"
#include "tests/support/process.hpp"
#include "tests/system/release/products.hpp"

namespace fttt::test::release {
namespace {

using DeviceHandle = std::unique_ptr<ft_tt_device, void (*)(ft_tt_device*)>;

// ft_tt_device_open() does not know the stand-in driver.
DeviceHandle open_handle(const std::string& spec) {
  return {new ft_tt_device{must(Device::open(open_card(spec)))}, ft_tt_device_close};
}

void check_against(const std::string& record, const Lines& lines) {
  INFO(record);
  std::istringstream text{read_text(data_path("release/" + record + ".tsv"))};
  Lines recorded;
  for (std::string line; std::getline(text, line);) recorded.push_back(line);
  REQUIRE(lines.size() == recorded.size());
  for (size_t index = 0; index < lines.size(); ++index) CHECK(lines[index] == recorded[index]);
}

struct Stored {
  Stored() { run_ok({"tar", "-C", scratch.path(), "-xzf", data_path("release/stored.tar.gz")}); }

  static void check_staged(const std::string& spec, const Lines& names) {
    const DeviceHandle device = open_handle(spec);
    for (const std::string& name : names) {
      ft_tt_model* model = nullptr;
      succeed(ft_tt_model_attach(device.get(), name.c_str(), &model));
      check_against(name, lines_of(device.get(), model));
    }
  }

  Scratch scratch;
};

}  // namespace

TEST_CASE("matmuls give the bits of release 0.1.0") {
  const DeviceHandle device = open_handle(device_spec());
  Lines lines;
  for (const Product& product : products()) lines.push_back(line_of(device.get(), product));
  check_against("products", lines);
}

TEST_CASE("artifacts of versions 1 to 3 give the values that they gave in release 0.1.0") {
  const DeviceHandle device = open_handle(device_spec());
  for (const auto& [version, file] :
       {std::pair{1U, "fttw/valid/v1.fttw"}, {2U, "release/v2.fttw"}, {3U, "release/v3.fttw"}}) {
    const std::string path = data_path(file);
    ft_tt_fttw artifact{};
    succeed(ft_tt_fttw_open(path.c_str(), &artifact));
    CHECK(artifact.header.version == version);
    ft_tt_fttw_close(&artifact);

    ft_tt_load_options options{};
    options.size = sizeof options;
    options.flags = FT_TT_LOAD_TRANSIENT;
    ft_tt_model* model = nullptr;
    succeed(ft_tt_model_load(device.get(), path.c_str(), &options, &model));
    check_against(fmt::format("v{}", version), lines_of(device.get(), model));
  }
}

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
