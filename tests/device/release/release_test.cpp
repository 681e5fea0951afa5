// Today's library against what release 0.1.0 computed. tests/data/release/README.md lists the files.
#include "tests/device/release/records.hpp"

namespace fttt::test::release {

TEST_CASE("matmuls give the bits of release 0.1.0") {
  const ft_tt::Device device{open_handle()};
  Lines lines;
  for (const Product& product : products()) lines.push_back(line_of(device.get(), product));
  check_against("products", lines);
}

TEST_CASE("artifacts of versions 1 to 3 give the values that they gave in release 0.1.0") {
  const ft_tt::Device device{open_handle()};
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

}  // namespace fttt::test::release
