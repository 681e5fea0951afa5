#include "runtime/fake/host_memory.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "runtime/base/arithmetic.hpp"

namespace fttt::fake {
namespace {

namespace iatu = hw::pcie::iatu;

constexpr uint32_t region_stride = iatu::region(1) - iatu::region(0);

// The host may poll a word from one thread while another thread runs the chip, so words move atomically.
constexpr size_t largest_polled_bytes = 64;

bool may_be_polled(const std::byte* host, size_t bytes) {
  return bytes <= largest_polled_bytes && (reinterpret_cast<uintptr_t>(host) | bytes) % sizeof(uint32_t) == 0;
}

std::atomic_ref<uint32_t> host_word(std::byte* host) {
  return std::atomic_ref{*reinterpret_cast<uint32_t*>(host)};
}

}  // namespace

uint64_t HostMemory::Region::base() const { return field(iatu::base_high) << 32 | field(iatu::base_low); }

bool HostMemory::Region::covers(uint64_t offset, size_t bytes) const {
  const bool wide = (field(iatu::control_1) & iatu::wide_limit) != 0;
  const uint64_t last = field(wide ? iatu::limit_high : iatu::base_high) << 32 | field(iatu::limit_low);
  return (field(iatu::control_2) & iatu::enable) != 0 && offset >= base() && offset + bytes - 1 <= last;
}

std::optional<uint32_t> HostMemory::read_iatu(uint64_t offset) const {
  const uint64_t index = (offset - iatu::region(0)) / region_stride;
  const uint32_t field = offset % region_stride;
  if (index >= regions_.size() || field >= sizeof(Region)) return std::nullopt;
  return regions_[index].field(field);
}

bool HostMemory::write_iatu(uint64_t offset, uint32_t value) {
  const std::optional<uint32_t> old = read_iatu(offset);
  if (!old) return false;
  const uint64_t index = (offset - iatu::region(0)) / region_stride;
  const uint32_t field = offset % region_stride;
  if (field == iatu::control_2 && (*old & ~value & iatu::enable) != 0) {
    closed_[index] = {regions_[index], context_.now()};
  }
  regions_[index].words[field / sizeof(uint32_t)] = value;
  return true;
}

bool HostMemory::cut_off_since(uint64_t address, uint64_t cycle) const {
  return std::any_of(closed_.begin(), closed_.end(), [&](const ClosedRegion& closed) {
    return closed.cycle >= cycle && closed.as_it_was.covers(address - hw::pcie::route_iatu, 1);
  });
}

uint64_t HostMemory::bus_address_of(uint64_t address, size_t bytes, const Culprit& culprit) const {
  const uint64_t offset = address % hw::pcie::route_bytes;
  const uint64_t route = address - offset;
  if (route == hw::pcie::route_direct) return offset;
  if (route != hw::pcie::route_iatu) {
    context_.stop(HazardKind::unmodelled, culprit, "used the PCIe tile's route {} at {:#x}",
                  route >> hw::pcie::route_shift, address);
  }
  for (const Region& region : regions_) {
    if (!region.covers(offset, bytes)) continue;
    return (region.field(iatu::target_high) << 32 | region.field(iatu::target_low)) +
           (offset - region.base());
  }
  return offset;
}

std::byte* HostMemory::find(uint64_t address, size_t bytes, std::string_view verb,
                            const Culprit& culprit) const {
  const uint64_t bus_address = bus_address_of(address, bytes, culprit);
  if (auto after = attached_.upper_bound(bus_address); after != attached_.begin()) {
    const auto& [start, memory] = *--after;
    if (fits_within(bus_address - start, bytes, memory.size())) return &memory[bus_address - start];
  }
  context_.stop(HazardKind::host_memory_dropped, culprit,
                "{} {} bytes at bus address {:#x} (NoC address {:#x}), where the host has no memory pinned",
                verb, bytes, bus_address, address);
}

void HostMemory::read(uint64_t address, std::span<std::byte> out, const Culprit& culprit) {
  if (!link_up_) return std::fill(out.begin(), out.end(), std::byte{0xFF});
  std::byte* host = find(address, out.size(), "read", culprit);
  context_.counters.host_read_bytes += out.size();
  if (!may_be_polled(host, out.size())) {
    std::memcpy(out.data(), host, out.size());
    return;
  }
  for (size_t done = 0; done < out.size(); done += sizeof(uint32_t)) {
    const uint32_t word = host_word(host + done).load(std::memory_order_acquire);
    std::memcpy(&out[done], &word, sizeof word);
  }
}

void HostMemory::write(uint64_t address, std::span<const std::byte> data, const Culprit& culprit) {
  if (!link_up_) return;
  std::byte* host = find(address, data.size(), "wrote", culprit);
  context_.counters.host_write_bytes += data.size();
  context_.counters.last_host_write_cycle = context_.now();
  written = true;
  if (!may_be_polled(host, data.size())) {
    std::memcpy(host, data.data(), data.size());
    return;
  }
  for (size_t done = 0; done < data.size(); done += sizeof(uint32_t)) {
    uint32_t word = 0;
    std::memcpy(&word, &data[done], sizeof word);
    host_word(host + done).store(word, std::memory_order_release);
  }
}

}  // namespace fttt::fake
