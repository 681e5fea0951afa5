#include "runtime/backend/simulator.hpp"

#include "runtime/backend/bus.hpp"

namespace fttt {
namespace {

class SimulatedAperture final : public Aperture {
 public:
  SimulatedAperture(Simulator& simulator, uint32_t bar, uint64_t base)
      : simulator_{simulator}, bar_{bar}, base_{base} {}

  Result<void> read(uint64_t offset, std::span<std::byte> out) override {
    return simulator_.read_bar(bar_, base_ + offset, out);
  }
  Result<void> write(uint64_t offset, std::span<const std::byte> data) override {
    return simulator_.write_bar(bar_, base_ + offset, data);
  }
  void fence() override {}  // A simulator takes each store as it is made.

 private:
  Simulator& simulator_;
  uint32_t bar_;
  uint64_t base_;
};

class SimulatedBus final : public Bus {
 public:
  SimulatedBus(std::shared_ptr<Simulator> simulator, bool host_memory)
      : simulator_{std::move(simulator)}, locks_{simulator_->locks()}, host_memory_{host_memory} {}

  ~SimulatedBus() override {
    const std::lock_guard lock{locks_.mutex};
    std::erase_if(locks_.holders, [&](const auto& entry) { return entry.second == this; });
  }

  Result<uint32_t> read_config(uint32_t offset) override { return simulator_->read_config(offset); }

  Result<std::unique_ptr<Aperture>> map(uint32_t bar, uint64_t offset, uint64_t /*bytes*/,
                                        Caching /*caching*/) override {
    return std::make_unique<SimulatedAperture>(*simulator_, bar, offset);
  }

  Result<void> attach(uint64_t bus_address, std::span<std::byte> memory) override {
    if (!host_memory_) return fail(Errc::unavailable, "the device spec says host-memory=off");
    simulator_->attach(bus_address, memory);
    return {};
  }
  void detach(uint64_t bus_address) override { simulator_->detach(bus_address); }

  Result<bool> try_lock(uint32_t number) override {
    const std::lock_guard lock{locks_.mutex};
    return locks_.holders.try_emplace(number, this).first->second == this;
  }

  void unlock(uint32_t number) override {
    const std::lock_guard lock{locks_.mutex};
    const auto found = locks_.holders.find(number);
    if (found != locks_.holders.end() && found->second == this) locks_.holders.erase(found);
  }

  std::optional<uint32_t> locked_by_other(uint32_t first, uint32_t count) override {
    const std::lock_guard lock{locks_.mutex};
    for (const auto& [number, holder] : locks_.holders) {
      if (number >= first && number - first < count && holder != this) return number;
    }
    return std::nullopt;
  }

  Instant now() override { return simulator_->now(); }
  Result<void> idle(Duration waited) override { return simulator_->idle(waited); }
  fake::Chip* fake_chip() override { return simulator_->fake_chip(); }

  HostLink link() const override {
    HostLink link;
    link.large_windows = hw::tlb::large_count;
    return link;
  }

 private:
  std::shared_ptr<Simulator> simulator_;
  Simulator::Locks& locks_;
  bool host_memory_;
};

class SimulatorSlot final : public Slot {
 public:
  SimulatorSlot(std::string name, std::shared_ptr<Simulator> simulator, bool host_memory)
      : name_{std::move(name)}, simulator_{std::move(simulator)}, host_memory_{host_memory} {}

  std::string name() const override { return name_; }
  Result<std::unique_ptr<Backend>> connect(Access access) override {
    return connect_bus(std::make_unique<SimulatedBus>(simulator_, host_memory_), access);
  }

 private:
  std::string name_;
  std::shared_ptr<Simulator> simulator_;
  bool host_memory_;
};

}  // namespace

std::shared_ptr<Slot> simulator_slot(std::string name, std::shared_ptr<Simulator> simulator,
                                     bool host_memory) {
  return std::make_shared<SimulatorSlot>(std::move(name), std::move(simulator), host_memory);
}

}  // namespace fttt
