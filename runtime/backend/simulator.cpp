#include "runtime/backend/simulator.hpp"

#include "runtime/backend/bus.hpp"
#include "runtime/backend/file_locks.hpp"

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

  Result<void> open_state_file() {
    const std::string path = simulator_->state_path();
    if (path.empty()) return {};
    file_locks_.emplace(*system_,
                        FT_TRY(attempt("lock the state file", SystemFile::open(*system_, path, O_RDWR))));
    return {};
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
  uint32_t chip_number() const override { return simulator_->chip_number(); }

  Result<bool> try_lock(uint32_t number) override {
    if (FileLocks* file = file_for(number)) return file->try_lock(number);
    const std::lock_guard lock{locks_.mutex};
    return locks_.holders.try_emplace(number, this).first->second == this;
  }

  void unlock(uint32_t number) override {
    if (FileLocks* file = file_for(number)) return file->unlock(number);
    const std::lock_guard lock{locks_.mutex};
    const auto found = locks_.holders.find(number);
    if (found != locks_.holders.end() && found->second == this) locks_.holders.erase(found);
  }

  std::optional<uint32_t> locked_by_other(uint32_t first, uint32_t count) override {
    if (FileLocks* file = file_for(first)) return file->locked_by_other(first, count);
    const std::lock_guard lock{locks_.mutex};
    for (const auto& [number, holder] : locks_.holders) {
      if (number >= first && number - first < count && holder != this) return number;
    }
    return std::nullopt;
  }

  Instant now() override { return simulator_->now(); }
  Result<void> idle(Duration waited) override { return simulator_->idle(waited); }

  HostLink link() const override {
    HostLink link;
    link.large_windows = hw::tlb::large_count;
    return link;
  }

 private:
  // Each process has its own windows and message queue; only ownership is shared.
  FileLocks* file_for(uint32_t number) {
    const bool shared = number == bus_lock::owner || number >= bus_lock::owner_pid;
    return shared && file_locks_ ? &*file_locks_ : nullptr;
  }

  std::shared_ptr<System> system_ = linux_system();
  std::optional<FileLocks> file_locks_;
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
    auto bus = std::make_unique<SimulatedBus>(simulator_, host_memory_);
    FT_TRY(bus->open_state_file());
    return connect_bus(std::move(bus), access);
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
