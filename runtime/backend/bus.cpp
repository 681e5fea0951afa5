#include "runtime/backend/bus.hpp"

#include <unistd.h>

#include <bitset>
#include <mutex>
#include <utility>
#include <vector>

#include "firmware/hw/arc.hpp"
#include "firmware/hw/pcie.hpp"
#include "runtime/backend/arc.hpp"
#include "runtime/backend/chip_checks.hpp"
#include "runtime/backend/poll.hpp"
#include "runtime/backend/tlb.hpp"
#include "runtime/base/arithmetic.hpp"

namespace fttt {
namespace {

constexpr uint32_t window_count = hw::tlb::small_count + hw::tlb::large_count;
constexpr std::chrono::seconds arc_queue_timeout{10};
constexpr std::chrono::microseconds packet_lifetime{50};  // What a core has already sent lands within this.
constexpr uint64_t bus_page_bytes = 4096;
constexpr uint64_t region_span = 1ULL << 32;
constexpr uint64_t first_bus_address = 0x7F00'0000'0000;

struct alignas(bus_page_bytes) BusPage {
  std::byte bytes[bus_page_bytes];
};

// The windows that this connection holds, among those that all users share.
class WindowPool {
 public:
  explicit WindowPool(Bus& bus) : bus_{bus}, large_count_{bus.link().large_windows} {}

  Result<uint32_t> take(WindowKind kind) {
    const bool large = kind == WindowKind::large_bulk;
    // Leaving out the strided windows spares us their extra register, which ttsim refuses.
    const uint32_t begin = large ? hw::tlb::small_count : hw::tlb::strided_count;
    const uint32_t end = large ? begin + large_count_ : hw::tlb::kernel_window;
    const std::lock_guard lock{mutex_};
    for (uint32_t index = begin; index < end; ++index) {
      if (held_[index] || !FT_TRY(bus_.try_lock(index))) continue;
      held_.set(index);
      return index;
    }
    return fail(Errc::busy, "all {} windows onto the card are in use; close other programs that use it",
                end - begin);
  }

  void give_back(uint32_t index) {
    const std::lock_guard lock{mutex_};
    held_.reset(index);
    bus_.unlock(index);
  }

 private:
  Bus& bus_;
  const uint32_t large_count_;
  std::mutex mutex_;
  std::bitset<window_count> held_;
};

class BusWindow final : public Window {
 public:
  BusWindow(WindowPool& pool, uint32_t index, WindowKind kind, Aperture& registers,
            std::unique_ptr<Aperture> aperture)
      : pool_{pool}, index_{index}, kind_{kind}, registers_{registers}, aperture_{std::move(aperture)} {}
  ~BusWindow() override {
    aperture_.reset();
    pool_.give_back(index_);
  }

  Result<void> aim(NocCoord tile, uint64_t base) override {
    const auto& layout = kind_ == WindowKind::large_bulk ? hw::tlb::large : hw::tlb::small;
    uint32_t offset = hw::tlb::register_of(index_) - hw::tlb::registers;
    for (const uint32_t word : encode_tlb(layout, tile, base, ordering_of(kind_))) {
      FT_TRY(registers_.write32(offset, word));
      offset += sizeof word;
    }
    registers_.fence();  // No access through the window may pass its aim.
    return {};
  }

  Aperture& aperture() override { return *aperture_; }

 private:
  WindowPool& pool_;
  uint32_t index_;
  WindowKind kind_;
  Aperture& registers_;
  std::unique_ptr<Aperture> aperture_;
};

class BusBackend final : public Backend {
 public:
  BusBackend(std::unique_ptr<Bus> bus, Access access) : bus_{std::move(bus)}, access_{access}, pool_{*bus_} {}

  ~BusBackend() override {
    const bool lower_clock = powered_ && access_ == Access::owner;
    abandon();
    // Nobody is left to be told of a failure, and it only costs power.
    if (lower_clock) static_cast<void>(request_power(Access::observer));
  }

  Result<void> start() {
    const uint32_t id = FT_TRY(bus_->read_config(hw::pcie::config_id));
    FT_TRY(require_blackhole(id & 0xFFFF, id >> 16));
    if (access_ == Access::owner) FT_TRY(take_ownership());
    tlb_registers_ = FT_TRY(bus_->map(0, hw::tlb::registers, bus_page_bytes, Caching::uncached));
    pcie_niu_ = FT_TRY(bus_->map(0, hw::pcie::niu_in_bar0, hw::pcie::niu_bytes, Caching::uncached));
    FT_TRY(require_usable_noc(*this));
    FT_TRY(request_power(access_));
    powered_ = true;
    return {};
  }

  Result<std::unique_ptr<Window>> open_window(WindowKind kind) override {
    const uint32_t index = FT_TRY(pool_.take(kind));
    const bool large = kind == WindowKind::large_bulk;
    auto aperture = bus_->map(large ? 4 : 0, (index - (large ? hw::tlb::small_count : 0)) * bytes_of(kind),
                              bytes_of(kind), caching_of(kind));
    if (!aperture) {
      pool_.give_back(index);
      return Failure{aperture.error()};
    }
    return std::make_unique<BusWindow>(pool_, index, kind, *tlb_registers_, std::move(*aperture));
  }

  Result<uint32_t> read_pcie_niu(uint32_t offset) override { return pcie_niu_->read32(offset); }

  Result<HostMemory> map_host_memory(size_t bytes) override {
    FT_TRY(check_region(bytes));
    const auto pages = std::make_shared<std::vector<BusPage>>(ceil_div(bytes, bus_page_bytes));
    const auto memory = std::as_writable_bytes(std::span{*pages});
    return HostMemory{memory.first(bytes), FT_TRY(add_region(memory, pages))};
  }

  Result<HostMemory> share_host_memory(const SharedPages& pages) override {
    FT_TRY(check_region(pages->size()));
    return HostMemory{*pages, FT_TRY(add_region(*pages, pages))};
  }

  Result<void> set_cleanup(const std::optional<NocWrite>& write) override {
    cleanup_ = write;
    return {};
  }

  void abandon() override {
    if (std::exchange(released_, true)) return;
    // These fail only if the chip has stopped, and then it writes nothing anyway.
    if (cleanup_) static_cast<void>(fire(*cleanup_));
    if (iatu_) static_cast<void>(poll(*this, packet_lifetime, []() -> Result<bool> { return false; }));
    for (uint32_t region = 0; region < regions_.size(); ++region) {
      if (iatu_)
        static_cast<void>(iatu_->write32(hw::pcie::iatu::region(region) + hw::pcie::iatu::control_2, 0));
      bus_->detach(bus_address_of(region));
    }
    if (access_ == Access::owner) {
      bus_->unlock(bus_lock::owner_pid + getpid());
      bus_->unlock(bus_lock::owner);
    }
    powered_ = false;
  }

  void forsake() override {
    cleanup_.reset();
    iatu_.reset();
    powered_ = false;
  }

  Instant now() override { return bus_->now(); }
  Result<void> idle(Duration waited) override { return bus_->idle(waited); }
  HostLink link() const override { return bus_->link(); }
  Result<bool> has_other_owner() override { return bus_->locked_by_other(bus_lock::owner, 1).has_value(); }

  std::vector<uint32_t> possible_owners() override {
    const auto mark = bus_->locked_by_other(bus_lock::owner_pid, bus_lock::pid_count);
    if (!mark) return {};
    return {*mark - bus_lock::owner_pid};
  }

 private:
  uint64_t bus_address_of(uint32_t region) const {
    return first_bus_address + (bus_->chip_number() * hw::pcie::iatu::region_count + region) * region_span;
  }

  Result<void> check_region(size_t bytes) const {
    if (regions_.size() < hw::pcie::iatu::region_count && bytes <= region_span) return {};
    return fail(Errc::unavailable, "the card reaches at most {} ranges of up to 4 GiB",
                hw::pcie::iatu::region_count);
  }

  // Gives its NoC address.
  Result<uint64_t> add_region(std::span<std::byte> memory, std::shared_ptr<const void> keep) {
    const uint32_t region = regions_.size();
    FT_TRY(bus_->attach(bus_address_of(region), memory));
    regions_.push_back(std::move(keep));
    // From the top down, as tt-kmd does it: a stale address that high reaches nothing.
    const uint64_t base = hw::pcie::route_bytes - region * region_span - memory.size();
    FT_TRY(program_region(region, base, memory.size()));
    return hw::pcie::route_iatu + base;
  }

  Result<void> take_ownership() {
    if (!FT_TRY(bus_->try_lock(bus_lock::owner))) return owned_by(possible_owners());
    FT_TRY(bus_->try_lock(bus_lock::owner_pid + getpid()));
    return {};
  }

  // DRAM and the Tensix clocks are never turned off, so staged models and resident firmware outlast us.
  Result<void> request_power(Access wanted) {
    Arc arc = FT_TRY(Arc::open(*this));
    FT_TRY(arc.wait_until_ready());
    if (!FT_TRY(poll(*this, arc_queue_timeout, [&] { return bus_->try_lock(bus_lock::arc_queue); }))) {
      return fail(Errc::busy, "another process kept the firmware's message queue for {} s; end it",
                  arc_queue_timeout.count());
    }
    if (bus_->locked_by_other(bus_lock::owner, 1)) wanted = Access::owner;
    auto sent = send_power_messages(arc, power_flags_for(wanted));
    bus_->unlock(bus_lock::arc_queue);
    return sent;
  }

  static Result<void> send_power_messages(Arc& arc, uint32_t flags) {
    const uint32_t woken = FT_TRY(arc.send(hw::arc::message::chip_active));
    const uint32_t set =
        FT_TRY(arc.send(hw::arc::message::power_setting | hw::arc::power::flag_count << 8 | flags << 16));
    if (woken != 0 || set != 0) warn_power_refused();
    return {};
  }

  Result<void> program_region(uint32_t region, uint64_t base, uint64_t bytes) {
    namespace iatu = hw::pcie::iatu;
    if (!iatu_) iatu_ = FT_TRY(bus_->map(2, 0, hw::pcie::bar2_bytes, Caching::uncached));
    const uint64_t limit = base + bytes - 1;
    const uint64_t target = bus_address_of(region);
    const std::pair<uint32_t, uint32_t> settings[] = {{iatu::base_low, base},
                                                      {iatu::base_high, base >> 32},
                                                      {iatu::limit_low, limit},
                                                      {iatu::limit_high, limit >> 32},
                                                      {iatu::target_low, target},
                                                      {iatu::target_high, target >> 32},
                                                      {iatu::control_1, iatu::wide_limit},
                                                      {iatu::control_2, iatu::enable}};
    for (const auto& [offset, value] : settings) FT_TRY(iatu_->write32(iatu::region(region) + offset, value));
    return {};
  }

  Result<void> fire(const NocWrite& write) {
    const auto window = FT_TRY(open_window(WindowKind::control));
    const uint64_t offset = write.address % hw::tlb::small_bytes;
    FT_TRY(window->aim(write.tile, write.address - offset));
    FT_TRY(window->aperture().write32(offset, write.value));
    FT_TRY(window->aperture().read32(read_back_address(write.address) % hw::tlb::small_bytes));
    return {};
  }

  std::unique_ptr<Bus> bus_;  // Destroyed last.
  Access access_;
  WindowPool pool_;
  std::unique_ptr<Aperture> tlb_registers_, pcie_niu_, iatu_;
  std::vector<std::shared_ptr<const void>> regions_;
  std::optional<NocWrite> cleanup_;
  bool powered_ = false, released_ = false;
};

}  // namespace

Result<std::unique_ptr<Backend>> connect_bus(std::unique_ptr<Bus> bus, Access access) {
  auto backend = std::make_unique<BusBackend>(std::move(bus), access);
  FT_TRY(backend->start());
  return backend;
}

}  // namespace fttt
