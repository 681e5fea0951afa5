// A management processor that is slow, confused or dead, which the fake's never is.
#include "firmware/hw/arc.hpp"

#include <cstring>
#include <functional>

#include "runtime/backend/fake.hpp"
#include "runtime/backend/simulator.hpp"
#include "tests/support/probes.hpp"
#include "tests/support/standin.hpp"

namespace fttt::test {
namespace {

// The fake, except that the host's word loads pass through `filter` with their offset in a window.
class FilteredChip final : public Simulator {
 public:
  using Filter = std::function<uint32_t(uint32_t offset, uint32_t value, Instant now)>;

  FilteredChip(Filter filter, const char* spec)
      : chip_{must(open_fake(spec)).simulator}, filter_{std::move(filter)} {}

  Result<void> read_bar(uint32_t bar, uint64_t offset, std::span<std::byte> out) override {
    FT_TRY(chip_->read_bar(bar, offset, out));
    if (uint32_t value = 0; out.size() == sizeof value) {
      std::memcpy(&value, out.data(), sizeof value);
      value = filter_(offset % hw::tlb::small_bytes, value, now());
      std::memcpy(out.data(), &value, sizeof value);
    }
    return {};
  }
  Result<void> write_bar(uint32_t bar, uint64_t offset, std::span<const std::byte> data) override {
    return chip_->write_bar(bar, offset, data);
  }
  uint32_t read_config(uint32_t offset) override { return chip_->read_config(offset); }
  void attach(uint64_t address, std::span<std::byte> memory) override { chip_->attach(address, memory); }
  void detach(uint64_t address) override { chip_->detach(address); }
  Instant now() override { return chip_->now(); }
  Result<void> idle(Duration waited) override { return chip_->idle(waited); }

 private:
  std::shared_ptr<Simulator> chip_;
  Filter filter_;
};

Result<std::unique_ptr<Card>> open_filtered(FilteredChip::Filter filter, const char* spec = "fake") {
  return Card::open(
      simulator_slot("filtered", std::make_shared<FilteredChip>(std::move(filter), spec), true));
}

void check_open_fails(uint32_t address, uint32_t reads_as, Errc code, std::string_view cause) {
  const Error error = error_of(open_filtered([&](uint32_t offset, uint32_t value, Instant /*now*/) {
    return offset == address % hw::tlb::small_bytes ? reads_as : value;
  }));
  CHECK(error.code == code);
  CHECK_MESSAGE(contains(error.message, cause), error.message);
}

TEST_CASE("firmware that cannot be trusted is refused before its pointers are followed") {
  check_open_fails(hw::arc::boot_status, 0, Errc::timeout, "did not start");
  check_open_fails(hw::arc::boot_status, 0xFFFF'FFFF, Errc::no_device, "NoC reads as all ones");
  check_open_fails(hw::arc::telemetry_table_pointer, 0, Errc::io, "outside its memory");
  check_open_fails(hw::arc::telemetry_values_pointer, 0x1008'0000, Errc::io, "outside its memory");
  check_open_fails(hw::arc::queue_info_pointer, 0x1000'0002, Errc::io, "outside its memory");
  check_open_fails(0x1FD0'4100, 0, Errc::unsupported, "coordinate translation off");
}

TEST_CASE("a start-up that failed is reported at once, with its cause") {
  const std::pair<const char*, const char*> cases[] = {{"cable", "power cable"},
                                                       {"cable+tensix+dram-training", "power cable"},
                                                       {"regulator", "voltage regulators"},
                                                       {"tensix", "set up the cores"},
                                                       {"dram-firmware", "DRAM controllers"},
                                                       {"dram-training", "not for which bank"}};
  for (const auto& [stages, cause] : cases) {
    for (const bool driver_bound : {true, false}) {
      const auto kernel =
          StandIn::make({.chip = std::string{"fake:failed-init="} + stages, .driver_bound = driver_bound});
      const Error error = error_of(Card::open(kernel->slot()));
      CHECK(error.code == Errc::io);
      CHECK_MESSAGE(contains(error.message, cause), error.message);
      CHECK(contains(error.message, "tt-smi") == !contains(cause, "cable"));
      CHECK(kernel->now() < Instant{std::chrono::milliseconds{100}});
    }
  }
  check_open_fails(hw::arc::boot_status, 7, Errc::io, "could not finish its start-up");
}

TEST_CASE("a bank that fails its training fails the firmware's start-up, and is only left out") {
  const CaughtWarnings warnings;
  uint32_t status = 0;
  const auto note_status = [&](uint32_t offset, uint32_t value, Instant /*now*/) {
    if (offset == 0x3'0408) status = value;
    return value;
  };
  CHECK(must(open_filtered(note_status, "fake:untrained-bank=5"))->topology().banks.size() == 7);
  CHECK(status == 7);
  CHECK(contains(warnings.lines.at(0), "bank 5 failed its training"));
}

TEST_CASE("an empty telemetry table does not pass for a chip with nothing harvested") {
  std::optional<uint32_t> count_offset;
  const Error error = error_of(open_filtered([&](uint32_t offset, uint32_t value, Instant /*now*/) {
    if (offset == hw::arc::telemetry_table_pointer % hw::tlb::small_bytes) {
      count_offset = (value + 4) % hw::tlb::small_bytes;
    }
    return offset == count_offset ? 0 : value;
  }));
  CHECK(contains(error.message, "claims 0 entries"));
}

TEST_CASE("just after a reset, opening waits for the firmware and for DRAM training") {
  using std::chrono::seconds;
  constexpr uint32_t all_trained = 0x5555;
  const auto trained_after = [&](seconds delay) {
    return [=](uint32_t offset, uint32_t value, Instant now) {
      const bool booting = offset == hw::arc::boot_status % hw::tlb::small_bytes && now < Instant{seconds{1}};
      const bool training = (value & 0xFFFF) == all_trained && now < Instant{delay};
      return booting ? 0 : training ? all_trained & ~3U : value;
    };
  };
  const CaughtWarnings warnings;
  CHECK(must(open_filtered(trained_after(seconds{3})))->topology().banks.size() == 8);
  CHECK(warnings.lines.empty());
  CHECK(must(open_filtered(trained_after(seconds{60})))->topology().banks.size() == 7);
  CHECK(contains(warnings.lines.at(0), "bank 0 did not finish training"));
}

}  // namespace
}  // namespace fttt::test
