#include "runtime/cli/info/health.hpp"

#include "runtime/device/device.hpp"
#include "tests/cli/operator/fixture.hpp"

#include <unistd.h>

namespace fttt::test {
namespace {

// Tags and packings are literals from the comments in tt-system-firmware's telemetry.c, not from our
// constants.
TEST_CASE("telemetry decodes as the card's firmware packs it") {
  const cli::Health health = cli::health_from({{7, 81},
                                               {11, 0x0039'8000},
                                               {46, 0},
                                               {47, 0x0403'0000},
                                               {49, 0x0000'00FF},
                                               {50, 1U << 11},
                                               {51, 62},
                                               {53, 300},
                                               {54, 142},
                                               {56, 90},
                                               {60, 2},
                                               {63, 1350},
                                               {66, 7U << 16 | 1100}});
  CHECK(health.chip_celsius == 57.5);
  CHECK(health.dram_celsius == 62);
  CHECK(health.core_watts == 81);
  CHECK(health.board_watts == 142);
  CHECK(health.board_limit_watts == 300);
  const cli::Throttling throttling = health.throttling.value_or(cli::Throttling{});
  CHECK(throttling.cause == "DRAM temperature");
  CHECK(throttling.limit_mhz == 1100);
  const auto errors = health.dram_errors.value_or(std::vector<cli::DramErrors>{});
  REQUIRE(errors.size() == 3);
  CHECK((errors[0].physical == 3 && errors[0].corrected_reads == 3 && errors[0].corrected_writes == 4));
  CHECK((errors[1].physical == 5 && errors[1].uncorrected_write && !errors[1].uncorrected_read));
  CHECK((errors[2].physical == 6 && errors[2].corrected_reads == 255));
  CHECK(cli::problems_of(health).size() == 3);  // Cooling, the shutdowns and bank 5.
}

TEST_CASE("what the firmware does not report is unknown, not zero") {
  const cli::Health old_firmware = cli::health_from({{11, 0x8000'0000}, {54, 0}});
  CHECK_FALSE(old_firmware.chip_celsius);
  CHECK_FALSE(old_firmware.board_watts);
  CHECK_FALSE(old_firmware.throttling);
  CHECK_FALSE(old_firmware.dram_errors);
  CHECK(cli::health_from({{11, 0xFFFE'8000}}).chip_celsius == -1.5);
  // A limit that rests at the highest clock is named, but holds nothing down.
  const auto resting = cli::health_from({{63, 1350}, {66, 7U << 16 | 1350}}).throttling;
  CHECK(resting.value_or(cli::Throttling{"missing"}).cause.empty());
}

TEST_CASE("ft-info shows heat, throttling and DRAM errors") {
  const std::string device =
      "fake:temperature=93,throttle=temperature,corrected-errors=3+17,uncorrected-error=6";
  const std::string text = run_ok({"ft-info", "--device", device});
  for (const char* part :
       {"  heat      chip 93.0 C, limit 90 C", "  power     board 60 W, limit 300 W",
        "  throttled to 1000 MHz, by temperature\n", "physical bank 3: 17 reads and 0 writes",
        "  owner     none\n", "check its cooling", "bank 6 has had an uncorrected error"}) {
    CHECK_MESSAGE(contains(text, part), text);
  }
  const std::string json = run_ok({"ft-info", "--device", device, "--json"});
  CHECK(json_number(json, "/cards/0/chip_celsius") == 93);
  CHECK(json_at(json, "/cards/0/throttling/cause") == "temperature");
  CHECK(json_number(json, "/cards/0/dram_errors/0/corrected_reads") == 17);
  CHECK(json_at(json, "/cards/0/dram_errors/1/uncorrected_read") == "true");
  CHECK(json_at(run_ok({"ft-info", "--json"}), "/cards/0/throttling/cause") == "null");
}

TEST_CASE_FIXTURE(StagedCard, "ft-info names the owner, and tells its DRAM from the staged models'") {
  const std::string alone = run_ok({"ft-info", "--device", device, "--json"});
  CHECK(json_at(alone, "/cards/0/owner") == "null");
  CHECK(json_number(alone, "/cards/0/memory/models") == 1);
  CHECK(json_number(alone, "/cards/0/memory/staged_bytes") >=
        json_number(run_ok({"ft-load", "--status", "--device", device, "--json"}), "/models/0/bytes"));

  const auto owner = must(Device::open(device));
  const DramAllocation taken = must(owner->store().allocate(1 << 20));
  const std::string owned = run_ok({"ft-info", "--device", device, "--json"});
  CHECK(json_number(owned, "/cards/0/owner/processes/0/pid") == getpid());
  CHECK(json_at(owned, "/cards/0/owner/processes/0/name") == "cli-operator");
  CHECK(json_number(owned, "/cards/0/memory/owner_bytes") == 8 << 20);
  CHECK(json_number(owned, "/cards/0/memory/free_bytes") ==
        json_number(alone, "/cards/0/memory/free_bytes") - (8 << 20));
  CHECK(contains(run_failing(1, {"ft-info", "--self-test", "--device", device}), "busy"));
}

TEST_CASE_FIXTURE(StagedCard, "ft-load --list shows a staged model as it shows the file") {
  const std::string file = run_ok({"ft-load", "--list", artifact, "--json"});
  const auto owner = must(Device::open(device));
  const std::string staged = run_ok({"ft-load", "--list", "tiny", "--device", device, "--json"});
  CHECK(json_at(staged, "/settings") == json_at(file, "/settings"));
  REQUIRE(json_size(staged, "/tensors") == json_size(file, "/tensors"));
  for (size_t index = 0; index < json_size(file, "/tensors"); ++index) {
    for (const char* key : {"name", "role", "dims"}) {
      const std::string pointer = fmt::format("/tensors/{}/{}", index, key);
      CHECK(json_at(staged, pointer) == json_at(file, pointer));
    }
  }
  CHECK(contains(run_ok({"ft-load", "--list", "tiny", "--device", device}), "blk.0.ffn_up.weight"));
  CHECK(contains(run_failing(1, {"ft-load", "--list", "tinny", "--device", device}), "'tiny'"));
}

}  // namespace
}  // namespace fttt::test
