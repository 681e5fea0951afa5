#include "runtime/backend/fake.hpp"

#include <algorithm>

#include "firmware/hw/arc.hpp"
#include "runtime/backend/shared_clock.hpp"
#include "runtime/fake/chip.hpp"

namespace fttt {
namespace {

using FakeCycles =
    std::chrono::duration<int64_t, std::ratio<1, int64_t{hw::arc::full_clock_mhz} * 1'000'000>>;

class FakeSimulator final : public Simulator {
 public:
  FakeSimulator(std::shared_ptr<fake::Chip> chip, std::string state_path, std::shared_ptr<SharedClock> clock)
      : chip_{std::move(chip)}, state_path_{std::move(state_path)}, clock_{std::move(clock)} {
    if (clock_) clock_->add(chip_);
  }

  uint32_t read_config(uint32_t offset) override { return chip_->read_config(offset); }
  Result<void> read_bar(uint32_t bar, uint64_t offset, std::span<std::byte> out) override {
    if (clock_) clock_->catch_up();
    return chip_->read_bar(bar, offset, out);
  }
  Result<void> write_bar(uint32_t bar, uint64_t offset, std::span<const std::byte> data) override {
    if (clock_) clock_->catch_up();
    return chip_->write_bar(bar, offset, data);
  }
  void attach(uint64_t bus_address, std::span<std::byte> memory) override {
    chip_->attach_host_memory(bus_address, memory);
  }
  void detach(uint64_t bus_address) override { chip_->detach_host_memory(bus_address); }

  Instant now() override {
    return Instant{
        std::chrono::duration_cast<Duration>(FakeCycles(clock_ ? clock_->cycle() : chip_->cycle()))};
  }

  Result<void> idle(Duration waited) override {
    constexpr Duration shortest = std::chrono::microseconds{1};
    constexpr Duration longest = std::chrono::milliseconds{10};
    const Duration step = std::clamp(waited / idle_step_divisor, shortest, longest);
    const uint64_t cycles = std::chrono::duration_cast<FakeCycles>(step).count();
    if (clock_) return clock_->run(*chip_, cycles);
    FT_TRY(chip_->run(cycles));
    return {};
  }

  std::string state_path() const override { return state_path_; }

 private:
  std::shared_ptr<fake::Chip> chip_;
  std::string state_path_;
  std::shared_ptr<SharedClock> clock_;  // Null unless the chip is one of a list.
};

}  // namespace

Result<Fake> open_fake(std::string_view spec, std::shared_ptr<SharedClock> clock) {
  const fake::Options options = FT_TRY(fake::parse_spec(spec));
  std::unique_ptr<fake::Chip> chip = FT_TRY(fake::Chip::create(options));
  fake::Chip* const kept = chip.get();
  return Fake{std::make_shared<FakeSimulator>(std::move(chip), options.state_path, std::move(clock)), kept};
}

fake::Chip* fake_behind(const std::shared_ptr<Slot>& slot) {
  const auto* fake = dynamic_cast<const FakeSlot*>(slot.get());
  return fake != nullptr ? fake->chip() : nullptr;
}

}  // namespace fttt
