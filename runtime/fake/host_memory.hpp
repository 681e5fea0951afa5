// The way from the NoC to host memory: the PCIe tile's routes, its outbound iATU, and what the host attached.
#pragma once

#include <array>
#include <map>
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

  // The iATU's register at an offset in BAR2, or null.
  uint32_t* iatu_register(uint64_t offset);

  // Addresses are the NoC's.
  void read(uint64_t address, std::span<std::byte> out, const Culprit& culprit);
  void write(uint64_t address, std::span<const std::byte> data, const Culprit& culprit);

  bool written = false;  // Set by write(), for the host to clear.

 private:
  using Region = std::array<uint32_t, hw::pcie::iatu::limit_high / sizeof(uint32_t) + 1>;

  uint64_t bus_address_of(uint64_t address, size_t bytes, const Culprit& culprit) const;
  std::byte* find(uint64_t address, size_t bytes, std::string_view verb, const Culprit& culprit) const;

  Context& context_;
  bool link_up_ = true;
  std::array<Region, hw::pcie::iatu::region_count> regions_{};
  std::map<uint64_t, std::span<std::byte>> attached_;
};

}  // namespace fttt::fake
