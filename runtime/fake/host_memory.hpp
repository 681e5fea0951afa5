// The way from the NoC to host memory: the PCIe tile's routes, its outbound iATU, and what the host attached.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <span>

#include "firmware/hw/pcie.hpp"
#include "runtime/fake/context.hpp"

namespace fttt::fake {

class HostMemory {
 public:
  explicit HostMemory(Context& context) : context_{context} {}

  void attach(uint64_t bus_address, std::span<std::byte> memory) { attached_[bus_address] = memory; }
  void detach(uint64_t bus_address) { attached_.erase(bus_address); }
  void cut_link() { link_up_ = false; }
  bool link_up() const { return link_up_; }

  // The iATU's registers, by their offset in BAR2. These fail for any other offset.
  std::optional<uint32_t> read_iatu(uint64_t offset) const;
  [[nodiscard]] bool write_iatu(uint64_t offset, uint32_t value);

  // Addresses are the NoC's.
  void check(uint64_t address, size_t bytes, const Culprit& culprit) const {
    if (link_up_) find(address, bytes, "asked for", culprit);
  }
  // Whether a request that was sent at `cycle` has since lost the region that it needs, and so reaches
  // nothing.
  bool cut_off_since(uint64_t address, uint64_t cycle) const;
  void read(uint64_t address, std::span<std::byte> out, const Culprit& culprit);
  void write(uint64_t address, std::span<const std::byte> data, const Culprit& culprit);

  bool written = false;  // Set by write(), for the host to clear.

 private:
  struct Region {
    std::array<uint32_t, hw::pcie::iatu::limit_high / sizeof(uint32_t) + 1> words{};

    uint64_t field(uint32_t offset) const { return words[offset / sizeof(uint32_t)]; }
    uint64_t base() const;
    bool covers(uint64_t offset, size_t bytes) const;
  };
  struct ClosedRegion {
    Region as_it_was;
    uint64_t cycle = 0;
  };

  uint64_t bus_address_of(uint64_t address, size_t bytes, const Culprit& culprit) const;
  std::byte* find(uint64_t address, size_t bytes, std::string_view verb, const Culprit& culprit) const;

  Context& context_;
  bool link_up_ = true;
  std::array<Region, hw::pcie::iatu::region_count> regions_{};
  std::array<ClosedRegion, hw::pcie::iatu::region_count> closed_{};
  std::map<uint64_t, std::span<std::byte>> attached_;
};

}  // namespace fttt::fake
