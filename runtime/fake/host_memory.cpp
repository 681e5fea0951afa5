#include "runtime/fake/host_memory.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "runtime/base/arithmetic.hpp"

namespace fttt::fake {
namespace {

// The host may poll a word from one thread while another thread runs the chip, so words move atomically.
constexpr size_t largest_polled_bytes = 64;

bool may_be_polled(const std::byte* host, size_t bytes) {
  return bytes <= largest_polled_bytes && (reinterpret_cast<uintptr_t>(host) | bytes) % sizeof(uint32_t) == 0;
}

std::atomic_ref<uint32_t> host_word(std::byte* host) {
  return std::atomic_ref{*reinterpret_cast<uint32_t*>(host)};
}

}  // namespace

uint32_t* HostMemory::iatu_register(uint64_t offset) {
  for (uint32_t index = 0; index < regions_.size(); ++index) {
    const uint64_t inside = offset - hw::pcie::iatu::region(index);
    if (inside < sizeof(Region)) return &regions_[index][inside / sizeof(uint32_t)];
  }
  return nullptr;
}

uint64_t HostMemory::bus_address_of(uint64_t address, size_t bytes, const Culprit& culprit) const {
  namespace iatu = hw::pcie::iatu;
  const uint64_t offset = address % hw::pcie::route_bytes;
  const uint64_t route = address - offset;
  if (route == hw::pcie::route_direct) return offset;
  if (route != hw::pcie::route_iatu) {
    context_.stop(HazardKind::unmodelled, culprit, "used the PCIe tile's route {} at {:#x}",
                  route >> hw::pcie::route_shift, address);
  }
  for (const Region& region : regions_) {
    const auto field = [&](uint32_t at) -> uint64_t { return region[at / sizeof(uint32_t)]; };
    const bool wide = (field(iatu::control_1) & iatu::wide_limit) != 0;
    const uint64_t base = field(iatu::base_high) << 32 | field(iatu::base_low);
    const uint64_t last = field(wide ? iatu::limit_high : iatu::base_high) << 32 | field(iatu::limit_low);
    if ((field(iatu::control_2) & iatu::enable) == 0 || offset < base || offset + bytes - 1 > last) continue;
    return (field(iatu::target_high) << 32 | field(iatu::target_low)) + (offset - base);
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
