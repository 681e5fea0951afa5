// The public testing interface, used as a program outside the library would.
#include <fttt/fttt.hpp>

#include "examples/test_faults.cpp"
#include "tests/support/support.hpp"

namespace fttt::test {
namespace {

struct FakeWithWeight {
  static ft_tt_weight_options named_square() {
    ft_tt_weight_options options{};
    options.format = FT_TT_FORMAT_BFP8_B;
    options.inputs = options.outputs = 64;
    options.name = "square";
    return options;
  }

  int multiply() {
    const auto ticket = plan.launch({ft_tt::in(x), ft_tt::on_card(weight), ft_tt::out(y)});
    const auto waited = ticket ? device.wait(*ticket) : tl::make_unexpected(ticket.error());
    return waited ? FT_TT_OK : waited.error().code;
  }

  std::vector<float> x = std::vector<float>(64, 1), y = x;
  ft_tt::Device device = ft_tt::Device::open("fake:untrained-bank=1").value();
  ft_tt::Fake fake = ft_tt::Fake::from(device).value();
  ft_tt::Tensor weight = ft_tt::make_weight(device, named_square(), std::vector<float>(4096, 2)).value();
  ft_tt::Plan plan = ft_tt::Plan::matmul(weight, 1, {}, {.group_rows = 1, .group_columns = 2}).value();
};

}  // namespace

TEST_CASE_FIXTURE(FakeWithWeight, "the counters follow a launch") {
  REQUIRE(multiply() == FT_TT_OK);
  const ft_tt_fake_counters before = fake.counters().value();
  REQUIRE(multiply() == FT_TT_OK);
  const ft_tt_fake_counters after = fake.counters().value();
  CHECK(y == std::vector<float>(64, 128));
  CHECK(after.dram_read_bytes - before.dram_read_bytes == 4 * 1088);
  CHECK(after.host_write_bytes - before.host_write_bytes >= 64 * sizeof(float));
  CHECK(after.bar_read_bytes == before.bar_read_bytes);
  CHECK(after.core_boots == before.core_boots);
  CHECK(after.hazards == 0);

  REQUIRE(fake.run(12345));
  CHECK(fake.counters().value().cycles == after.cycles + 12345);
}

TEST_CASE_FIXTURE(FakeWithWeight, "a hazard's record says who and what") {
  REQUIRE(multiply() == FT_TT_OK);
  for (uint16_t column = 1; column <= 7; ++column) {
    for (uint16_t row = 2; row <= 11; ++row) REQUIRE(fake.stall_core({column, row}));
  }
  for (uint16_t column = 10; column <= 14; ++column) {
    for (uint16_t row = 2; row <= 11; ++row) REQUIRE(fake.stall_core({column, row}));
  }
  CHECK(multiply() == FT_TT_ETIMEDOUT);
  const std::vector<ft_tt_fake_hazard> hazards = fake.hazards().value();
  REQUIRE(hazards.size() == fake.counters().value().hazards);
  CHECK(std::string_view{hazards.at(0).hart} == "host");
  CHECK(std::string_view{hazards.at(0).message}.starts_with("deadlock: the host: "));
  CHECK(contains(hazards.at(0).message, "is stalled"));
}

TEST_CASE_FIXTURE(FakeWithWeight, "only the chosen access fails") {
  ft_tt_noc_access access{};
  REQUIRE(ft_tt_device_get_noc_access(device.get(), &access) == FT_TT_OK);
  uint32_t word = 0;
  const auto read = [&] { return access.read(access.user, 1, 2, 0x8000, &word, sizeof word); };
  REQUIRE(read() == FT_TT_OK);
  REQUIRE(fake.fail_access(3));
  CHECK(std::vector{read(), read(), read(), read()} ==
        std::vector<int>{FT_TT_OK, FT_TT_OK, FT_TT_EIO, FT_TT_OK});
  REQUIRE(fake.fail_access(1));
  REQUIRE(fake.fail_access(0));
  CHECK(read() == FT_TT_OK);
}

TEST_CASE_FIXTURE(FakeWithWeight, "corruption hits the bank that the device calls by that number") {
  ft_tt_noc_access access{};
  ft_tt_noc_coord bank{};
  REQUIRE(ft_tt_device_get_noc_access(device.get(), &access) == FT_TT_OK);
  REQUIRE(ft_tt_coord_dram_bank(device.get(), 6, &bank) == FT_TT_OK);
  uint32_t before = 0, after = 0;
  REQUIRE(access.read(access.user, bank.x, bank.y, 1 << 30, &before, sizeof before) == FT_TT_OK);
  REQUIRE(fake.corrupt_dram(6, (1 << 30) + 1, 2));
  REQUIRE(access.read(access.user, bank.x, bank.y, 1 << 30, &after, sizeof after) == FT_TT_OK);
  CHECK((before ^ after) == 0x00FF'FF00);
}

TEST_CASE_FIXTURE(FakeWithWeight, "after a power-down the next owner must stage again") {
  CHECK(fake.open_device().error().code == FT_TT_EBUSY);
  REQUIRE(ft_tt::Fake::abandon(device));
  CHECK(multiply() != FT_TT_OK);
  REQUIRE(fake.power_down());
  CHECK(ft_tt::Model::attach(fake.open_device().value(), "square").error().code == FT_TT_ENOTFOUND);
}

TEST_CASE_FIXTURE(FakeWithWeight, "a lost card is no device") {
  REQUIRE(multiply() == FT_TT_OK);
  REQUIRE(fake.lose_card());
  CHECK(multiply() == FT_TT_ENODEV);
  CHECK(fake.open_device().error().code == FT_TT_ENODEV);
}

TEST_CASE_FIXTURE(FakeWithWeight, "wrong arguments are refused") {
  ft_tt_fake* none = nullptr;
  ft_tt_fake_counters unsized{};
  CHECK(ft_tt_fake_from_device(nullptr, &none) == FT_TT_EINVAL);
  CHECK(ft_tt_fake_run(nullptr, 1) == FT_TT_EINVAL);
  CHECK(ft_tt_fake_get_counters(fake.get(), &unsized) == FT_TT_EINVAL);
  CHECK(fake.stall_core({15, 2}).error().code == FT_TT_EINVAL);
  CHECK(fake.stall_core({65, 2}).error().code == FT_TT_EINVAL);
  CHECK(fake.corrupt_dram(7, 0, 1).error().code == FT_TT_EINVAL);
  CHECK(fake.corrupt_dram(0, 0xFF00'0000, 1).error().code == FT_TT_EINVAL);
  CHECK(fake.corrupt_dram(0, 1, UINT64_MAX).error().code == FT_TT_EINVAL);
  ft_tt_fake_close(nullptr);
}

}  // namespace fttt::test
