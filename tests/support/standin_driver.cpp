#include "tests/support/standin_driver.hpp"

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "firmware/hw/arc.hpp"
#include "firmware/hw/pcie.hpp"

namespace fttt::test {
namespace {

constexpr uint32_t driver_window = 201, first_large_window = 202;
constexpr uint64_t small_window_bytes = 1 << 21, large_window_bytes = uint64_t{1} << 32;
// A mapping's offset is its kind, then the index of a window or buffer, then a byte.
constexpr uint32_t kind_shift = 48, index_shift = 36;
enum MappingKind : uint64_t { whole_bar0 = 1, uncached_window, combined_window, dma_buffer };
constexpr NocCoord arc_tile{8, 0};

uint64_t offset_of(MappingKind kind, uint64_t index) { return kind << kind_shift | index << index_shift; }
uint64_t window_bytes(uint32_t id) {
  return id < first_large_window ? small_window_bytes : large_window_bytes;
}

}  // namespace

class StandInDriver::Request {
 public:
  explicit Request(void* bytes) : bytes_{static_cast<std::byte*>(bytes)} {}

  template <class T>
  T get(size_t offset) const {
    T value;
    std::memcpy(&value, bytes_ + offset, sizeof value);
    return value;
  }
  template <class T>
  void set(size_t offset, std::type_identity_t<T> value) const {
    std::memcpy(bytes_ + offset, &value, sizeof value);
  }
  // The real driver clears as much as the caller says there is room for.
  void clear_answer(size_t offset) const { std::memset(bytes_ + offset, 0, get<uint32_t>(0)); }

 private:
  std::byte* bytes_;
};

void StandInDriver::open(int fd) {
  users_[fd];
  send_power();
}

void StandInDriver::release(int fd) {
  if (const std::optional<NocWrite> write = users_.at(fd).cleanup) {
    poke(0, reach(write->tile, write->address), write->value);
    // The real driver does not wait, but it is not so quick as to overtake a packet.
    const Instant since = chip_.now();
    while (chip_.now() - since < std::chrono::microseconds{50}) {
      if (!chip_.idle(chip_.now() - since)) break;
    }
  }
  for (uint32_t index = 0; index < hw::pcie::iatu::region_count; ++index) {
    if (regions_.contains(index) && regions_.at(index).fd == fd) remove_region(index);
  }
  std::erase_if(locks_, [&](const auto& entry) { return entry.second == fd; });
  std::erase_if(windows_, [&](const auto& entry) { return entry.second.fd == fd; });
  users_.erase(fd);
  send_power();
}

void StandInDriver::reset() {
  for (auto& [fd, user] : users_) user.stale = true;
}

SystemResult<void> StandInDriver::ioctl(int fd, unsigned long request, void* argument) {
  const Request bytes{argument};
  const int status = [&] {
    if (users_.at(fd).stale) return ENODEV;
    switch (request) {
      case 0xFA00:
        return describe_device(bytes);
      case 0xFA02:
        return list_mappings(bytes);
      case 0xFA03:
        return allocate_buffer(fd, bytes);
      case 0xFA05:
        return describe_driver(bytes);
      case 0xFA07:
        return pin(fd, bytes);
      case 0xFA08:
        return control_lock(fd, bytes);
      case 0xFA0A:
        return unpin(fd, bytes);
      case 0xFA0B:
        return allocate_tlb(fd, bytes);
      case 0xFA0C:
        return free_tlb(fd, bytes);
      case 0xFA0D:
        return configure_tlb(fd, bytes);
      case 0xFA0E:
        return set_cleanup(fd, bytes);
      case 0xFA0F:
        return set_power(fd, bytes);
      default:
        return EINVAL;
    }
  }();
  if (status != 0) return tl::make_unexpected(status);
  return {};
}

int StandInDriver::describe_device(Request request) const {
  request.clear_answer(4);
  request.set<uint32_t>(4, 20);
  request.set<uint16_t>(8, 0x1E52);
  request.set<uint16_t>(10, options_.device_id);
  request.set<uint16_t>(16, 0xC100);
  request.set<uint16_t>(18, 28);
  return 0;
}

int StandInDriver::describe_driver(Request request) const {
  request.clear_answer(4);
  request.set<uint32_t>(4, 12);
  request.set<uint32_t>(8, 2);
  if (options_.driver_version[0] >= 2) request.set<std::array<uint8_t, 3>>(12, options_.driver_version);
  return 0;
}

int StandInDriver::list_mappings(Request request) const {
  const std::array<uint64_t, 3> known[] = {{1, offset_of(whole_bar0, 0), 512 << 20},
                                           {5, 0, options_.large_windows * large_window_bytes}};
  for (uint32_t i = 0; i < request.get<uint32_t>(0); ++i) {
    const bool exists = i < std::size(known) && known[i][2] > 0;
    request.set<std::array<uint64_t, 3>>(8 + 24 * i, exists ? known[i] : std::array<uint64_t, 3>{});
  }
  return 0;
}

int StandInDriver::allocate_buffer(int fd, Request request) {
  const auto bytes = request.get<uint32_t>(0);
  const auto index = request.get<uint8_t>(4);
  User& user = users_.at(fd);
  if (bytes == 0 || bytes % page_bytes != 0 || bytes > 256 << 20 || user.buffers.contains(index))
    return EINVAL;
  if (!options_.iommu && bytes > 4 << 20) {
    violations_.emplace_back("the kernel warned of too large a contiguous buffer");
    return ENOMEM;
  }
  if (!options_.has_dma_buffers) return ENOMEM;
  if ((request.get<uint8_t>(5) & 2) == 0) violations_.emplace_back("a buffer has no NoC address");
  const auto pages = std::make_shared<std::vector<Page>>(bytes / page_bytes);
  if (const int status = add_region(fd, std::as_writable_bytes(std::span{*pages}), false, request, 48))
    return status;
  user.buffers[index] = pages;
  request.set<uint64_t>(32, offset_of(dma_buffer, index));
  request.set<uint32_t>(40, bytes);
  return 0;
}

int StandInDriver::pin(int fd, Request request) {
  const auto address = request.get<uint64_t>(8);
  const auto bytes = request.get<uint64_t>(16);
  if (bytes == 0 || address % page_bytes != 0 || bytes % page_bytes != 0) return EINVAL;
  if (!options_.iommu && bytes > page_bytes) return EINVAL;  // Not contiguous.
  if ((request.get<uint32_t>(4) & 4) == 0) violations_.emplace_back("a pin is not addressed from the top");
  request.clear_answer(24);
  return add_region(fd, {reinterpret_cast<std::byte*>(address), bytes}, true, request, 32);
}

int StandInDriver::unpin(int fd, Request request) {
  for (const auto& [index, region] : regions_) {
    if (region.fd == fd && region.pinned && region.memory.size() == request.get<uint64_t>(8) &&
        reinterpret_cast<uintptr_t>(region.memory.data()) == request.get<uint64_t>(0)) {
      remove_region(index);
      return 0;
    }
  }
  return EINVAL;
}

int StandInDriver::add_region(int fd, std::span<std::byte> memory, bool pinned, Request request,
                              size_t noc_address_at) {
  namespace iatu = hw::pcie::iatu;
  uint32_t index = 0;
  while (regions_.contains(index)) ++index;
  if (index == iatu::region_count) return ENOSPC;
  constexpr uint64_t spacing = 256 << 20;
  const uint64_t bus_address = options_.first_bus_address - index * spacing;
  const uint64_t limit = (uint64_t{1} << 58) - index * spacing - 1;
  const uint64_t base = limit + 1 - memory.size();
  chip_.attach(bus_address, memory);
  regions_.emplace(index, Region{fd, bus_address, memory, pinned});
  const std::pair<uint32_t, uint32_t> registers[] = {
      {0x08, base},  {0x0C, base >> 32},  {0x14, bus_address}, {0x18, bus_address >> 32},
      {0x10, limit}, {0x20, limit >> 32}, {0x00, 1U << 13},    {0x04, 1U << 31}};
  for (const auto& [offset, value] : registers) poke(2, iatu::region(index) + offset, value);
  request.set<uint64_t>(24, bus_address);
  request.set<uint64_t>(noc_address_at, (uint64_t{4} << 58) + base);
  return 0;
}

void StandInDriver::remove_region(uint32_t index) {
  poke(2, hw::pcie::iatu::region(index) + 0x04, 0);
  chip_.detach(regions_.at(index).bus_address);
  regions_.erase(index);
}

int StandInDriver::control_lock(int fd, Request request) {
  const auto index = request.get<uint8_t>(8);
  const auto operation = request.get<uint32_t>(4);
  if (index >= 64 || (operation != 0 && operation != 2)) return EINVAL;
  if (operation == 2) {
    const auto holder = locks_.find(index);
    request.clear_answer(12);
    if (holder != locks_.end()) request.set<uint8_t>(12, holder->second == fd ? 3 : 2);
    return 0;
  }
  if (index < 16) violations_.emplace_back("an Ethernet core's lock was taken");
  request.clear_answer(12);
  request.set<uint8_t>(12, locks_.try_emplace(index, fd).second ? 1 : 0);
  return 0;
}

int StandInDriver::allocate_tlb(int fd, Request request) {
  const auto bytes = request.get<uint64_t>(0);
  const bool large = bytes == large_window_bytes && options_.large_windows > 0;
  if (!large && bytes != small_window_bytes) return EINVAL;
  const uint32_t end = large ? first_large_window + options_.large_windows : driver_window;
  for (uint32_t id = large ? first_large_window : 0; id < end; ++id) {
    if (!windows_.try_emplace(id, Tlb{fd, 0, std::nullopt}).second) continue;
    request.set<uint32_t>(16, id);
    request.set<uint64_t>(24, offset_of(uncached_window, id));
    request.set<uint64_t>(32, offset_of(combined_window, id));
    return 0;
  }
  return ENOMEM;
}

int StandInDriver::free_tlb(int fd, Request request) {
  const auto window = windows_.find(request.get<uint32_t>(0));
  if (window == windows_.end() || window->second.fd != fd) return EPERM;
  if (window->second.mappings > 0) {
    violations_.emplace_back("a window was freed while mapped");
    return EBUSY;
  }
  windows_.erase(window);
  return 0;
}

int StandInDriver::configure_tlb(int fd, Request request) {
  const auto window = windows_.find(request.get<uint32_t>(0));
  if (window == windows_.end() || window->second.fd != fd) return EPERM;
  const auto base = request.get<uint64_t>(8);
  if (base % window_bytes(window->first) != 0) return EINVAL;
  // Of the fields from the start corner to the static channel, only the ordering may be set.
  if (request.get<uint32_t>(20) != 0 || request.get<uint16_t>(24) != 0 || request.get<uint16_t>(27) != 0) {
    violations_.emplace_back("a window is not a plain unicast on NoC 0");
  }
  const auto ordering = request.get<uint8_t>(26);
  window->second.ordering = ordering;
  aim(window->first, {request.get<uint16_t>(16), request.get<uint16_t>(18)}, base, ordering);
  return 0;
}

int StandInDriver::set_cleanup(int fd, Request request) {
  const NocWrite write{{request.get<uint8_t>(9), request.get<uint8_t>(10)},
                       request.get<uint64_t>(16),
                       request.get<uint32_t>(24)};
  if (request.get<uint32_t>(0) != 32 || request.get<uint32_t>(4) != 0 || request.get<uint8_t>(11) > 1 ||
      write.address % 4 != 0 || write.tile.x > 64 || write.tile.y > 64) {
    return EINVAL;
  }
  users_.at(fd).cleanup = request.get<uint8_t>(8) != 0 ? std::optional{write} : std::nullopt;
  return 0;
}

int StandInDriver::set_power(int fd, Request request) {
  if (request.get<uint32_t>(0) != 40 || request.get<uint32_t>(4) != 0) return EINVAL;
  const uint32_t not_given = 0xFU << (request.get<uint8_t>(9) & 0xF);
  users_.at(fd).power_flags = (request.get<uint16_t>(10) | not_given) & 0xF;
  if (options_.refuses_power) return EINVAL;
  send_power();
  return 0;
}

SystemResult<StandInDriver::Target> StandInDriver::map(int fd, uint64_t offset, size_t bytes) {
  const User& user = users_.at(fd);
  if (user.stale) return tl::make_unexpected(ENODEV);
  const uint64_t kind = offset >> kind_shift;
  const uint32_t index = offset >> index_shift & 0xFFF;
  const uint64_t start = offset % (uint64_t{1} << index_shift);
  Target target;
  if (kind == whole_bar0) {
    target.offset = start;
  } else if (kind == dma_buffer && start == 0 && user.buffers.contains(index) &&
             bytes <= user.buffers.at(index)->size() * page_bytes) {
    target.memory = user.buffers.at(index);
  } else if ((kind == uncached_window || kind == combined_window) && start == 0 &&
             bytes <= window_bytes(index)) {
    if (!windows_.contains(index) || windows_.at(index).fd != fd) return tl::make_unexpected(EPERM);
    ++windows_.at(index).mappings;
    const bool large = index >= first_large_window;
    target.bar = large ? 4 : 0;
    target.offset = (index - (large ? first_large_window : 0)) * window_bytes(index);
    target.write_combined = kind == combined_window;
    target.window = index;
  } else {
    return tl::make_unexpected(EINVAL);
  }
  return target;
}

void StandInDriver::unmap(const Target& target) {
  if (target.window) --windows_.at(*target.window).mappings;
}

bool StandInDriver::check_access(int fd, const Target& target) {
  const User& user = users_.at(fd);
  if (user.stale) return false;
  if (!target.window) return true;
  const std::optional<uint8_t> ordering = windows_.at(*target.window).ordering;
  if (!user.power_flags) violations_.emplace_back("the NoC was used before power was requested");
  if (!ordering) {
    violations_.emplace_back("a window was used before it was aimed");
  } else if (*ordering != (target.write_combined ? 0 : 1)) {
    violations_.emplace_back("a window is neither uncached and strict nor write-combined and relaxed");
  }
  return true;
}

// Like the real driver's accesses, these cannot fail.
void StandInDriver::poke(uint32_t bar, uint64_t offset, uint32_t value) {
  static_cast<void>(chip_.write_bar(bar, offset, std::as_bytes(std::span{&value, 1})));
}

void StandInDriver::aim(uint32_t window, NocCoord tile, uint64_t base, uint32_t ordering) {
  const uint32_t xy = (tile.x & 63U) | (tile.y & 63U) << 6;
  const uint64_t registers = 0x1FC0'0000 + 12 * window;
  const bool large = window >= first_large_window;
  poke(0, registers, base / window_bytes(window));
  poke(0, registers + 4, large ? xy | ordering << 27 : base >> 53 | xy << 11);
  poke(0, registers + 8, large ? 0 : ordering << 6);
}

uint64_t StandInDriver::reach(NocCoord tile, uint64_t address) {
  aim(driver_window, tile, address - address % small_window_bytes, 1);
  return driver_window * small_window_bytes + address % small_window_bytes;
}

uint32_t StandInDriver::peek_arc(uint32_t address) {
  uint32_t value = hw::pcie::dead_read;
  static_cast<void>(
      chip_.read_bar(0, reach(arc_tile, address), std::as_writable_bytes(std::span{&value, 1})));
  return value;
}

void StandInDriver::send_power() {
  namespace arc = hw::arc;
  constexpr uint32_t plain_open = 0xE;
  power_flags_ = options_.powers_down ? 0 : plain_open;
  for (const auto& [fd, user] : users_) power_flags_ |= user.power_flags.value_or(plain_open);

  const uint32_t info = peek_arc(arc::queue_info_pointer);
  if (info == hw::pcie::dead_read) return;
  const uint32_t queue = peek_arc(info);
  const uint32_t depth = peek_arc(info + 4) & 0xFF;
  const uint32_t position = peek_arc(queue + arc::request_write);
  const uint32_t next = (position + 1) % (2 * depth);
  const uint32_t message = queue + arc::queue_header_bytes + position % depth * arc::message_bytes;
  poke(0, reach(arc_tile, message), arc::message::power_setting | 4 << 8 | power_flags_ << 16);
  poke(0, reach(arc_tile, queue + arc::request_write), next);
  poke(0, reach(arc_tile, arc::interrupt), arc::interrupt_queue);
  const Instant since = chip_.now();
  while (peek_arc(queue + arc::reply_write) != next && chip_.now() - since < std::chrono::seconds{1}) {
    if (!chip_.idle(chip_.now() - since)) return;
  }
  poke(0, reach(arc_tile, queue + arc::reply_read), next);
}

}  // namespace fttt::test
