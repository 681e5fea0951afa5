#include "runtime/backend/kmd.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <set>

#include "firmware/hw/arc.hpp"
#include "firmware/hw/pcie.hpp"
#include "runtime/backend/chip_checks.hpp"
#include "runtime/backend/kmd_driver.hpp"
#include "runtime/backend/sysfs.hpp"

namespace fttt::kmd {
namespace {

// Processes of different releases meet at this lock, so it never changes. 0 to 15 are the Ethernet cores'.
constexpr uint8_t ownership_lock = 47;

class TlbLease {
 public:
  TlbLease(Driver driver, uint32_t id) : driver_{driver}, id_{id} {}
  TlbLease(TlbLease&& other) noexcept : driver_{other.driver_}, id_{std::exchange(other.id_, std::nullopt)} {}
  ~TlbLease() {
    // Closing the descriptor frees it, should this fail.
    if (id_) static_cast<void>(driver_.ask(FreeTlb{.id = *id_}));
  }

  Result<void> aim(NocCoord tile, uint64_t base, hw::tlb::Ordering ordering) const {
    const ConfigureTlb request{.id = id_.value_or(0),
                               .address = base,
                               .x_end = tile.x,
                               .y_end = tile.y,
                               .ordering = static_cast<uint8_t>(ordering)};
    FT_TRY(attempt("aim a window", driver_.ask(request)));
    return {};
  }

 private:
  Driver driver_;
  std::optional<uint32_t> id_;
};

class KmdWindow final : public Window {
 public:
  KmdWindow(TlbLease lease, WindowKind kind, std::unique_ptr<Aperture> aperture)
      : lease_{std::move(lease)}, kind_{kind}, aperture_{std::move(aperture)} {}

  Result<void> aim(NocCoord tile, uint64_t base) override {
    FT_TRY(lease_.aim(tile, base, ordering_of(kind_)));
    aperture_->fence();  // No access through the window may pass its aim.
    return {};
  }
  Aperture& aperture() override { return *aperture_; }

 private:
  TlbLease lease_;  // Destroyed last: the driver refuses to free a window that is still mapped.
  WindowKind kind_;
  std::unique_ptr<Aperture> aperture_;
};

// The driver knows who has the card open, but not which of them holds a lock.
std::vector<uint32_t> other_users(System& system, uint32_t number, bool we_are_listed) {
  const std::string text =
      system.read_file(fmt::format("/proc/driver/tenstorrent/{}/pids", number)).value_or("");
  std::set<uint64_t> pids;
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    const uint64_t pid = parse_number(line).value_or(0);
    if (pid == static_cast<uint64_t>(getpid()) && std::exchange(we_are_listed, false)) continue;
    if (pid != 0) pids.insert(pid);
  }
  return {pids.begin(), pids.end()};
}

Failure no_such_card(System& system, const std::string& path) {
  const std::vector<FoundCard> cards = find_cards(system);
  if (cards.empty()) {
    return fail(
        Errc::no_device,
        "there is no {} and no Tenstorrent card in this host; to run without one, use the device `fake`",
        path);
  }
  if (cards.front().number) {
    return fail(Errc::no_device, "there is no {}, but there is {}; ft-info lists every card", path,
                cards.front().spec());
  }
  return fail(Errc::no_device,
              "there is no {}, though a card is at {}; load tt-kmd (modprobe tenstorrent), give a container "
              "the device node, or use the device {}",
              path, cards.front().pci_address, cards.front().spec());
}

Result<SystemFile> open_node(System& system, uint32_t number) {
  const std::string path = fmt::format("{}/{}", kmd_directory, number);
  // A blocking open would wait for as long as another program has the card exclusively.
  auto file = SystemFile::open(system, path, O_RDWR | O_NONBLOCK);
  if (file) return std::move(*file);
  switch (file.error()) {
    case ENOENT:
    case ENXIO:
      return no_such_card(system, path);
    case EAGAIN:
      return owned_by(other_users(system, number, false));
    case EACCES:
    case EPERM:
      return fail(Errc::permission,
                  "no permission to open {}; install tt-kmd's udev rule, or run `sudo chmod a+rw {}`", path,
                  path);
    default:
      return system_failure("open " + path, file.error());
  }
}

class KmdBackend final : public Backend {
 public:
  KmdBackend(std::shared_ptr<System> system, SystemFile file)
      : system_{std::move(system)}, driver_{*system_, file.fd()}, file_{std::move(file)} {}

  Result<void> start(uint32_t number, Access access) {
    number_ = number;
    FT_TRY(identify());
    if (access == Access::owner) {
      const auto lock = FT_TRY(attempt("lock the card", driver_.ask(TryLock{.index = ownership_lock})));
      if (lock.taken == 0) return owned_by(possible_owners());
    }
    FT_TRY(map_pcie_niu());
    FT_TRY(require_usable_noc(*this));
    return request_power(access);
  }

  Result<std::unique_ptr<Window>> open_window(WindowKind kind) override {
    const auto answer = driver_.ask(AllocateTlb{.bytes = bytes_of(kind)});
    if (!answer && answer.error() == ENOMEM) {
      return fail(Errc::busy, "all windows onto the card are in use; close other programs that use it");
    }
    const auto tlb = FT_TRY(attempt("allocate a window", answer));
    TlbLease lease{driver_, tlb.id};
    const uint64_t offset =
        caching_of(kind) == Caching::uncached ? tlb.uncached_offset : tlb.write_combined_offset;
    auto aperture =
        FT_TRY(attempt("map a window", map_aperture(*system_, driver_.fd, offset, bytes_of(kind))));
    return std::make_unique<KmdWindow>(std::move(lease), kind, std::move(aperture));
  }

  Result<uint32_t> read_pcie_niu(uint32_t offset) override { return pcie_niu_->read32(offset); }

  Result<HostMemory> map_host_memory(size_t bytes) override {
    memory_.push_back(FT_TRY(lend_memory(driver_, bytes, next_buffer_++, link_.iommu == "on")));
    return HostMemory{memory_.back().mapping.bytes().first(bytes), memory_.back().noc_address};
  }

  Result<HostMemory> share_host_memory(const SharedPages& pages) override {
    shared_.push_back(pages);
    return HostMemory{*pages, FT_TRY(pin(driver_, *pages))};
  }

  Result<void> set_cleanup(const std::optional<NocWrite>& write) override {
    SetNocCleanup request;
    if (write) {
      request.enabled = 1;
      request.x = write->tile.x;
      request.y = write->tile.y;
      request.address = write->address;
      request.value = write->value;
    }
    FT_TRY(attempt("set the cleanup write", driver_.ask(request)));
    return {};
  }

  void abandon() override {
    for (const LentMemory& lent : memory_) {
      if (lent.keeps_descriptor) system_->replace_with_zeros(lent.mapping.bytes());
    }
    pcie_niu_.reset();
    file_.reset();
  }

  void forsake() override {
    // After a reset the driver refuses this, and the write then meets a core that is in reset already.
    if (file_) static_cast<void>(set_cleanup(std::nullopt));
  }

  Instant now() override { return system_->now(); }
  Result<void> idle(Duration waited) override { return system_->idle(waited); }
  HostLink link() const override { return link_; }

  Result<bool> has_other_owner() override {
    const auto lock = FT_TRY(attempt("test the card's lock", driver_.ask(TestLock{.index = ownership_lock})));
    return lock.holders == TestLock::held_by_anyone;
  }

  std::vector<uint32_t> possible_owners() override { return other_users(*system_, number_, true); }

 private:
  Result<void> identify() {
    const auto device = FT_TRY(attempt("identify the card", driver_.ask(GetDeviceInfo{})));
    FT_TRY(require_blackhole(device.vendor, device.device));
    const auto version = FT_TRY(attempt("identify the driver", driver_.ask(GetDriverInfo{})));
    const std::string name =
        version.major == 0 ? "tt-kmd 1.x"
                           : fmt::format("tt-kmd {}.{}.{}", version.major, version.minor, version.patch);
    if (std::pair<uint32_t, uint32_t>{version.major, version.minor} < std::pair{oldest_major, oldest_minor}) {
      return fail(Errc::unsupported, "the driver is {}, which is too old; install {}.{} or later", name,
                  oldest_major, oldest_minor);
    }
    const uint32_t place = device.bus_device_function;
    link_ = read_host_link(*system_, fmt::format("{:04x}:{:02x}:{:02x}.{:x}", device.domain, place >> 8,
                                                 place >> 3 & 0x1F, place & 7));
    link_.driver = name;
    return {};
  }

  Result<void> map_pcie_niu() {
    const auto mappings = FT_TRY(attempt("list the card's BARs", driver_.ask(QueryMappings{})));
    // The driver sees the BARs even in a container that hides sysfs.
    link_.large_windows = std::min<uint64_t>(
        mappings.find(QueryMappings::bar4_uncached).bytes / hw::tlb::large_bytes, hw::tlb::large_count);
    const QueryMappings::Entry bar0 = mappings.find(QueryMappings::bar0_uncached);
    if (bar0.bytes < hw::pcie::bar0_bytes) {
      return fail(Errc::no_device,
                  "the host gave the card no BAR0; turn on Above 4G Decoding in its firmware");
    }
    const uint64_t offset = bar0.offset + hw::pcie::niu_in_bar0;
    pcie_niu_ = FT_TRY(attempt("map BAR0", map_aperture(*system_, driver_.fd, offset, hw::pcie::niu_bytes)));
    return {};
  }

  // The driver combines the requests of all descriptors, and powers the card down after the last.
  Result<void> request_power(Access access) {
    const auto answer =
        driver_.ask(SetPowerState{.flags_given = hw::arc::power::flag_count,
                                  .power_flags = static_cast<uint16_t>(power_flags_for(access))});
    if (!answer && answer.error() != EINVAL) return system_failure("request power", answer.error());
    if (!answer) warn_power_refused();
    return {};
  }

  // Destroyed from the bottom up: pinned pages stay until the close has made the cleanup write.
  std::shared_ptr<System> system_;
  Driver driver_;
  std::vector<LentMemory> memory_;
  std::vector<SharedPages> shared_;
  std::optional<SystemFile> file_;
  std::unique_ptr<Aperture> pcie_niu_;
  uint32_t number_ = 0;
  uint8_t next_buffer_ = 0;
  HostLink link_;
};

class KmdSlot final : public Slot {
 public:
  KmdSlot(std::shared_ptr<System> system, uint32_t number) : system_{std::move(system)}, number_{number} {}

  std::string name() const override { return fmt::format("card:{}", number_); }

  Result<std::unique_ptr<Backend>> connect(Access access) override {
    auto backend = std::make_unique<KmdBackend>(system_, FT_TRY(open_node(*system_, number_)));
    FT_TRY(backend->start(number_, access));
    return backend;
  }

 private:
  std::shared_ptr<System> system_;
  uint32_t number_;
};

}  // namespace
}  // namespace fttt::kmd

namespace fttt {

std::shared_ptr<Slot> kmd_slot(std::shared_ptr<System> system, uint32_t number) {
  return std::make_shared<kmd::KmdSlot>(std::move(system), number);
}

}  // namespace fttt
