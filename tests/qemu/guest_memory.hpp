// The guest's memory as a PCI function reaches it, through the guest's IOMMU tables if it has any.
#pragma once

#include <fmt/core.h>
#include <sys/mman.h>

#include <cstdint>
#include <cstring>
#include <map>
#include <span>
#include <stdexcept>

namespace fttt::qemu {

class GuestMemory {
 public:
  static constexpr uint64_t page_bytes = 4096;

  void add(uint64_t address, uint64_t bytes, int fd, uint64_t offset) {
    void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, static_cast<off_t>(offset));
    if (start == MAP_FAILED)
      throw std::runtime_error{fmt::format("cannot map guest memory at {:#x}", address)};
    ranges_[address] = {static_cast<std::byte*>(start), bytes};
  }

  void clear() {
    for (const auto& [address, range] : ranges_) munmap(range.data(), range.size());
    ranges_.clear();
  }

  // Null if the access is refused. QEMU's proxy device bypasses its IOMMU, so given the `root` of the
  // guest's legacy-mode VT-d tables, they are walked here.
  std::byte* resolve(uint64_t root, uint32_t requester, uint64_t address, bool write) const {
    constexpr uint64_t frame_mask = 0x000F'FFFF'FFFF'F000;
    constexpr uint64_t readable = 1, writable = 2, large_page = 0x80;
    constexpr uint32_t page_bits = 12, level_bits = 9;
    if (root == 0) return physical(address);
    const uint64_t context = (load(root) & frame_mask) + 16 * requester;
    uint64_t entry = load(context);
    if ((entry & 1) == 0) return nullptr;
    uint32_t shift = page_bits + level_bits * (1 + (load(context + 8) & 7));
    if (shift > 48 || address >> (shift + level_bits) != 0) return nullptr;
    for (;; shift -= level_bits) {
      entry = load((entry & frame_mask) + 8 * ((address >> shift) % (1U << level_bits)));
      if ((entry & (write ? writable : readable)) == 0) return nullptr;
      if (shift == page_bits || (entry & large_page) != 0) {
        return physical((entry & frame_mask) + address % (uint64_t{1} << shift));
      }
    }
  }

 private:
  std::byte* physical(uint64_t address) const {
    auto found = ranges_.upper_bound(address);
    if (found == ranges_.begin()) return nullptr;
    const auto& [start, range] = *--found;
    return address - start < range.size() ? &range[address - start] : nullptr;
  }

  uint64_t load(uint64_t address) const {
    uint64_t value = 0;
    if (const std::byte* source = physical(address)) std::memcpy(&value, source, sizeof value);
    return value;
  }

  std::map<uint64_t, std::span<std::byte>> ranges_;
};

}  // namespace fttt::qemu
