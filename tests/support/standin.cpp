#include "tests/support/standin.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "runtime/backend/kmd.hpp"
#include "runtime/backend/pci.hpp"
#include "runtime/base/arithmetic.hpp"
#include "tests/support/support.hpp"

namespace fttt::test {
namespace {

thread_local bool inside_stand_in = false;
constexpr size_t most_bytes_in_flight = 1 << 20;
constexpr unsigned long configure_tlb_request = 0xFA0D;

std::string sysfs_path(std::string_view name) {
  return fmt::format("/sys/bus/pci/devices/{}/{}", StandIn::pci_address, name);
}

}  // namespace

class StandIn::Entry {
 public:
  explicit Entry(StandIn& kernel) : lock_{kernel.mutex_} { inside_stand_in = true; }
  ~Entry() { inside_stand_in = false; }

 private:
  std::lock_guard<std::mutex> lock_;
};

std::shared_ptr<StandIn> StandIn::make(const StandInOptions& options) {
  return std::make_shared<StandIn>(options, must(open_fake(options.chip)));
}

StandIn::StandIn(const StandInOptions& options, Fake fake)
    : options_{options},
      chip_{std::move(fake.simulator)},
      fake_chip_{fake.chip},
      driver_{options_, *chip_, violations_} {}

std::shared_ptr<Slot> StandIn::slot() {
  auto way = options_.driver_bound ? kmd_slot(shared_from_this(), 0)
                                   : must(pci_slot(shared_from_this(), pci_address));
  return std::make_shared<FakeSlot>(std::move(way), fake_chip_);
}

bool StandIn::is_running() { return inside_stand_in; }

StandIn::Counts StandIn::counts() {
  const Entry entry{*this};
  return counts_;
}

std::string StandIn::leaks() {
  const Entry entry{*this};
  if (files_.empty() && mappings_.empty()) return "";
  return fmt::format("{} descriptors, {} mappings, {} windows, {} pins", files_.size(), mappings_.size(),
                     driver_.windows(), driver_.regions());
}

std::vector<std::string> StandIn::violations() {
  const Entry entry{*this};
  return violations_;
}

uint32_t StandIn::power_flags() {
  const Entry entry{*this};
  return driver_.power_flags();
}

bool StandIn::fail_call(uint64_t nth, int errno_value) {
  const Entry entry{*this};
  failure_ = errno_value;
  return std::exchange(calls_until_failure_, nth) != 0;
}

void StandIn::reset_by_another_process() {
  const Entry entry{*this};
  driver_.reset();
}

SystemResult<void> StandIn::begin_call() {
  ++counts_.system_calls;
  if (calls_until_failure_ != 0 && --calls_until_failure_ == 0) return tl::make_unexpected(failure_);
  return {};
}

SystemResult<StandIn::Opened> StandIn::open_sysfs_bar(const std::string& path) const {
  for (const uint32_t bar : {0, 2, 4}) {
    const std::string plain = sysfs_path(fmt::format("resource{}", bar));
    if ((path == plain || path == plain + "_wc") && (bar != 4 || options_.large_windows > 0)) {
      return Opened{.sysfs_bar = bar, .write_combined = path != plain};
    }
  }
  return tl::make_unexpected(ENOENT);
}

SystemResult<int> StandIn::open(const std::string& path, int flags) {
  const Entry entry{*this};
  FT_TRY(begin_call());
  const bool is_node = options_.driver_bound && path == "/dev/tenstorrent/0";
  const Opened opened = is_node ? Opened{} : FT_TRY(open_sysfs_bar(path));
  if (options_.open_errno != 0) return tl::make_unexpected(options_.open_errno);
  if ((flags & O_CLOEXEC) == 0) violations_.emplace_back("a child would inherit the descriptor");
  if (is_node && (flags & (O_NONBLOCK | O_APPEND)) != O_NONBLOCK) {
    violations_.emplace_back("the open could block, or leaves the card unpowered");
  }
  const int fd = next_fd_++;
  files_[fd] = opened;
  if (is_node) driver_.open(fd);
  return fd;
}

void StandIn::drop_reference(int fd) {
  Opened& file = files_.at(fd);
  if (--file.references > 0) return;
  if (!file.sysfs_bar) driver_.release(fd);
  std::erase_if(byte_locks_, [&](const auto& held) { return held.second == fd; });
  files_.erase(fd);
}

void StandIn::close(int fd) {
  const Entry entry{*this};
  ++counts_.system_calls;
  if (std::exchange(files_.at(fd).closed, true)) violations_.emplace_back("a descriptor was closed twice");
  drop_reference(fd);
}

void StandIn::check_no_stores_held(uint32_t window) {
  for (const auto& [address, mapped] : mappings_) {
    if (mapped.target.window == window && !(mapped.combining.empty() && mapped.in_flight.empty())) {
      violations_.emplace_back("a window was aimed elsewhere with stores on their way");
    }
  }
}

SystemResult<void> StandIn::ioctl(int fd, unsigned long request, void* argument) {
  const Entry entry{*this};
  FT_TRY(begin_call());
  if (!files_.contains(fd) || files_.at(fd).closed) return tl::make_unexpected(EBADF);
  if (request == configure_tlb_request) check_no_stores_held(*static_cast<const uint32_t*>(argument));
  return driver_.ioctl(fd, request, argument);
}

SystemResult<void> StandIn::lock(int fd, int command, struct flock& range) {
  const Entry entry{*this};
  FT_TRY(begin_call());
  const auto first = byte_locks_.lower_bound(range.l_start);
  const auto end = byte_locks_.lower_bound(range.l_start + range.l_len);
  const auto other = std::find_if(first, end, [&](const auto& held) { return held.second != fd; });
  if (command == F_OFD_GETLK) {
    range.l_type = other == end ? F_UNLCK : F_WRLCK;
    if (other != end) range.l_start = static_cast<off_t>(other->first);
  } else if (range.l_type == F_UNLCK) {
    if (other == end) byte_locks_.erase(first, end);
  } else {
    if (other != end) return tl::make_unexpected(EAGAIN);
    byte_locks_[range.l_start] = fd;
  }
  return {};
}

SystemResult<std::byte*> StandIn::map(int fd, uint64_t offset, size_t bytes) {
  const Entry entry{*this};
  FT_TRY(begin_call());
  if (offset % page_bytes() != 0 || bytes == 0) return tl::make_unexpected(EINVAL);
  Opened& file = files_.at(fd);
  Mapped mapped;
  mapped.fd = fd;
  mapped.bytes = bytes;
  if (file.sysfs_bar) {
    if (!enabled_) violations_.emplace_back("a BAR was mapped with the device disabled");
    mapped.target = {*file.sysfs_bar, offset, file.write_combined, std::nullopt, nullptr};
  } else {
    mapped.target = FT_TRY(driver_.map(fd, offset, bytes));
  }
  ++file.references;
  const uintptr_t address = mapped.target.memory ? reinterpret_cast<uintptr_t>(mapped.target.memory->data())
                                                 : std::exchange(next_address_, next_address_ + 2 * bytes);
  mappings_[address] = std::move(mapped);
  return reinterpret_cast<std::byte*>(address);
}

SystemResult<std::byte*> StandIn::map_zeros(size_t bytes) {
  const Entry entry{*this};
  FT_TRY(begin_call());
  const auto pages = std::make_shared<std::vector<StandInDriver::Page>>(bytes / page_bytes());
  Mapped& mapped = mappings_[reinterpret_cast<uintptr_t>(pages->data())];
  mapped.bytes = bytes;
  mapped.target.memory = pages;
  return pages->front().bytes;
}

void StandIn::replace_with_zeros(std::span<std::byte> mapping) {
  const Entry entry{*this};
  ++counts_.system_calls;
  const int fd = std::exchange(mappings_.at(reinterpret_cast<uintptr_t>(mapping.data())).fd, -1);
  if (fd >= 0) drop_reference(fd);
}

void StandIn::unmap(std::span<std::byte> mapping) {
  const Entry entry{*this};
  ++counts_.system_calls;
  const auto node = mappings_.extract(reinterpret_cast<uintptr_t>(mapping.data()));
  const Mapped& mapped = node.mapped();
  if (mapped.bytes != mapping.size()) violations_.emplace_back("part of a mapping was unmapped");
  driver_.unmap(mapped.target);
  if (mapped.fd >= 0) drop_reference(mapped.fd);
}

SystemResult<std::string> StandIn::read_file(const std::string& path) {
  const Entry entry{*this};
  FT_TRY(begin_call());
  const std::array<uint16_t, 4> config{0x1E52, options_.device_id, static_cast<uint16_t>(enabled_ ? 2 : 0),
                                       0};
  const uint64_t bar4 = options_.large_windows > 0 ? uint64_t{1} << 40 : 0;
  const uint64_t bar4_last = bar4 + (uint64_t{options_.large_windows} << 32) - (bar4 > 0 ? 1 : 0);
  std::map<std::string, std::string> files{
      {sysfs_path("config"), {reinterpret_cast<const char*>(config.data()), sizeof config}},
      {sysfs_path("vendor"), "0x1e52\n"},
      {sysfs_path("numa_node"), "1\n"},
      {sysfs_path("current_link_speed"), "32.0 GT/s PCIe\n"},
      {sysfs_path("max_link_speed"), "32.0 GT/s PCIe\n"},
      {sysfs_path("current_link_width"), fmt::format("{}\n", options_.lanes)},
      {sysfs_path("max_link_width"), "16\n"},
      {sysfs_path("resource"), fmt::format("0x0000004000000000 0x000000401fffffff 0x000000000014220c\n"
                                           "{0:#018x} {0:#018x} {0:#018x}\n"
                                           "0x0000004020000000 0x00000040200fffff 0x000000000014220c\n"
                                           "{0:#018x} {0:#018x} {0:#018x}\n{1:#018x} {2:#018x} {0:#018x}\n",
                                           0, bar4, bar4_last)}};
  if (options_.iommu) files[sysfs_path("iommu_group/type")] = "DMA-FQ\n";
  for (size_t user = 0; user < driver_.users(); ++user) {
    files["/proc/driver/tenstorrent/0/pids"] += fmt::format("{}\n", getpid());
  }
  if (!files.contains(path)) return tl::make_unexpected(ENOENT);
  return files.at(path);
}

SystemResult<void> StandIn::write_file(const std::string& path, std::string_view text) {
  const Entry entry{*this};
  FT_TRY(begin_call());
  if (path != sysfs_path("enable") || text != "1") return tl::make_unexpected(EINVAL);
  enabled_ = true;
  return {};
}

std::optional<std::string> StandIn::link_name(const std::string& path) {
  const Entry entry{*this};
  ++counts_.system_calls;
  if (options_.driver_bound && path == sysfs_path("driver")) return "tenstorrent";
  if (options_.driver_bound && path == "/sys/class/tenstorrent/tenstorrent!0/device") return pci_address;
  return std::nullopt;
}

std::vector<std::string> StandIn::list(const std::string& directory) {
  const Entry entry{*this};
  ++counts_.system_calls;
  if (directory == "/sys/bus/pci/devices") return {"0000:00:00.0", pci_address};
  if (directory == "/dev/tenstorrent" && options_.driver_bound) return {"by-id", "0"};
  return {};
}

Result<std::pair<StandIn::Mapped*, uint64_t>> StandIn::locate(const std::byte* device, size_t bytes) {
  const auto address = reinterpret_cast<uintptr_t>(device);
  auto found = mappings_.upper_bound(address);
  if (found != mappings_.begin()) {
    auto& [start, mapped] = *--found;
    if (fits_within(address - start, bytes, mapped.bytes) && !mapped.target.memory &&
        (files_.at(mapped.fd).sysfs_bar || driver_.check_access(mapped.fd, mapped.target))) {
      return std::pair{&mapped, mapped.target.offset + (address - start)};
    }
  }
  violations_.emplace_back("an access raised SIGBUS");
  return fail(Errc::io, "SIGBUS");
}

Result<void> StandIn::deliver(Mapped& mapped) {
  mapped.in_flight_bytes = 0;
  const std::vector<HeldStore> stores = std::exchange(mapped.in_flight, {});
  for (auto held = stores.rbegin(); held != stores.rend(); ++held) {
    FT_TRY(chip_->write_bar(mapped.target.bar, held->offset, held->data));
  }
  return {};
}

Result<void> StandIn::load(const std::byte* device, std::span<std::byte> out) {
  const Entry entry{*this};
  ++counts_.loads;
  const auto [mapped, offset] = FT_TRY(locate(device, out.size()));
  FT_TRY(deliver(*mapped));
  return chip_->read_bar(mapped->target.bar, offset, out);
}

Result<void> StandIn::store(std::byte* device, std::span<const std::byte> data) {
  const Entry entry{*this};
  ++counts_.stores;
  const auto [mapped, offset] = FT_TRY(locate(device, data.size()));
  if (!mapped->target.write_combined) return chip_->write_bar(mapped->target.bar, offset, data);
  if (mapped->in_flight_bytes > most_bytes_in_flight) FT_TRY(deliver(*mapped));
  mapped->combining.push_back({offset, {data.begin(), data.end()}, std::this_thread::get_id()});
  return {};
}

void StandIn::fence() {
  const Entry entry{*this};
  for (auto& [address, mapped] : mappings_) {
    std::vector<HeldStore> of_other_threads;
    for (HeldStore& held : mapped.combining) {
      const bool ours = held.thread == std::this_thread::get_id();
      if (ours) mapped.in_flight_bytes += held.data.size();
      (ours ? mapped.in_flight : of_other_threads).push_back(std::move(held));
    }
    mapped.combining = std::move(of_other_threads);
  }
}

Result<void> StandIn::idle(Duration waited) {
  const Entry entry{*this};
  return chip_->idle(waited);
}

}  // namespace fttt::test
