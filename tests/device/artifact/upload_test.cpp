// Uploading an artifact's bytes through a device's NoC accessor.
#include <memory>

#include "tests/host/artifact/open_file.hpp"
#include "tests/support/card.hpp"

namespace fttt::fttw {
namespace {

// A real device's accessor and banks, with DRAM reserved for the whole weight.
struct OpenDevice : OpenFile {
  OpenDevice() {
    ft_tt_device* opened = test::open_handle();
    device.reset(opened);
    ft_tt_device_info info{};
    info.size = sizeof info;
    REQUIRE(ft_tt_device_get_info(opened, &info) == FT_TT_OK);
    REQUIRE(ft_tt_device_get_noc_access(opened, &noc) == FT_TT_OK);
    REQUIRE(ft_tt_dram_reserve(opened, matrix->byte_count, &address) == FT_TT_OK);
    banks.resize(info.banks);
    for (uint32_t i = 0; i < info.banks; ++i)
      REQUIRE(ft_tt_coord_dram_bank(opened, i, &banks[i]) == FT_TT_OK);
  }

  std::string read_back(ft_tt_noc_coord bank, size_t bytes) const {
    std::string memory(bytes, '\0');
    REQUIRE(noc.read(noc.user, bank.x, bank.y, address, memory.data(), bytes) == FT_TT_OK);
    return memory;
  }

  std::unique_ptr<ft_tt_device, void (*)(ft_tt_device*)> device{nullptr, ft_tt_device_close};
  ft_tt_noc_access noc{};
  std::vector<ft_tt_noc_coord> banks;
  uint32_t address = 0;
};

TEST_CASE_FIXTURE(OpenDevice, "a whole tensor and a broadcast vector arrive in their banks") {
  const ft_tt_noc_coord first = banks.front(), last = banks.back();
  char buffer[2048];
  CHECK(ft_tt_fttw_upload(&file, matrix, &noc, first.x, first.y, address, 1001) == FT_TT_OK);
  CHECK(ft_tt_fttw_upload_broadcast_rows(&file, vector, &noc, last.x, last.y, address, buffer, 2048) ==
        FT_TT_OK);
  CHECK((read_back(first, matrix->byte_count) == stored(0, matrix->byte_count)));
  check_broadcast_tiles(read_back(last, 4096));
}

TEST_CASE_FIXTURE(OpenDevice, "each bank gets its own tile column at one address") {
  constexpr uint64_t column_bytes = 8 * 1088;
  for (size_t i = 0; i < banks.size(); ++i) {
    CHECK(ft_tt_fttw_upload_range(&file, matrix, i * column_bytes, column_bytes, &noc, banks[i].x, banks[i].y,
                                  address, 0) == FT_TT_OK);
  }
  for (size_t i = 0; i < banks.size(); ++i)
    CHECK((read_back(banks[i], column_bytes) == stored(i * column_bytes, column_bytes)));
}

TEST_CASE_FIXTURE(OpenDevice, "DRAM that is not reserved, and unknown coordinates, are refused") {
  const ft_tt_noc_coord bank = banks.front();
  CHECK(ft_tt_fttw_upload(&file, matrix, &noc, bank.x, bank.y, address + (1 << 24), 0) == FT_TT_EPERM);
  CHECK(test::contains(ft_tt_last_error(), "reserve"));
  CHECK(ft_tt_fttw_upload(&file, matrix, &noc, 60, 60, address, 0) == FT_TT_EINVAL);
  REQUIRE(ft_tt_dram_release(device.get(), address) == FT_TT_OK);
  CHECK(ft_tt_fttw_upload(&file, matrix, &noc, bank.x, bank.y, address, 0) == FT_TT_EPERM);
}

}  // namespace
}  // namespace fttt::fttw
