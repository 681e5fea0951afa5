// A Blackhole's PCI function: configuration space is kept here, and BARs and DMA are ttsim's.
#pragma once

#include <dlfcn.h>

#include <algorithm>
#include <array>

#include "firmware/hw/pcie.hpp"
#include "firmware/hw/tlb.hpp"
#include "tests/qemu/guest_memory.hpp"

namespace fttt::qemu {

// One per process, as ttsim is. QEMU's proxy device decodes only 32-bit BARs, so there is no BAR4.
class Function {
 public:
  static constexpr uint32_t device_number = 4;

  explicit Function(const char* library_path) : library_{dlopen(library_path, RTLD_NOW)} {
    if (library_ == nullptr) throw std::runtime_error{dlerror()};
    instance = this;
    symbol<void(Read*, Write*)>("libttsim_set_pci_dma_mem_callbacks")(
        [](uint64_t address, void* out, uint32_t bytes) { instance->dma(address, out, bytes, false); },
        [](uint64_t address, const void* data, uint32_t bytes) {
          instance->dma(address, const_cast<void*>(data), bytes, true);
        });
    symbol<void()>("libttsim_init")();
    read_ = symbol<Read>("libttsim_pci_mem_rd_bytes");
    write_ = symbol<Write>("libttsim_pci_mem_wr_bytes");
    clock_ = symbol<void(uint32_t)>("libttsim_clock");

    const auto read_config = symbol<uint32_t(uint32_t, uint32_t)>("libttsim_pci_config_rd32");
    define(hw::pcie::config_id, read_config(0, hw::pcie::config_id), 0);
    define(hw::pcie::config_command, 0, 0x0547);
    define(config_class, read_config(0, config_class), 0);
    for (const uint32_t bar : {0, 2}) {
      const uint32_t offset = hw::pcie::config_bar(bar);
      simulator_bars_[bar] =
          (uint64_t{read_config(0, offset + 4)} << 32 | read_config(0, offset)) & ~bar_flags;
      define(offset, bar_prefetchable, -(bar == 0 ? hw::pcie::bar0_bytes : hw::pcie::bar2_bytes));
    }
    define(config_iommu_root, 0, 0xFFFF'F000);
  }

  GuestMemory& memory() { return memory_; }

  void access_config(uint32_t offset, void* data, uint32_t bytes, bool write) {
    auto* given = static_cast<uint8_t*>(data);
    for (uint32_t i = 0; i < bytes; ++i) {
      uint8_t& cell = config_.at(offset + i);
      if (write) {
        cell = (cell & ~writable_[offset + i]) | (given[i] & writable_[offset + i]);
      } else {
        given[i] = cell;
      }
    }
  }

  void access_bar(uint64_t address, uint64_t& value, uint32_t bytes, bool write) {
    const uint32_t bar = address - bar_address(0) < hw::pcie::bar0_bytes ? 0 : 2;
    const uint64_t offset = address - bar_address(bar);
    // The driver zeroes a window's stride register, which ttsim does not have.
    constexpr uint32_t strides = hw::tlb::register_of(hw::tlb::small_count + hw::tlb::large_count);
    if (write && bar == 0 && offset - strides < 4 * hw::tlb::strided_count && value == 0) return;
    if (write) {
      write_(simulator_bars_[bar] + offset, &value, bytes);
    } else {
      clock_(clocks_per_read);
      read_(simulator_bars_[bar] + offset, &value, bytes);
    }
  }

  // Runs the chip for a moment. False until a driver has made it a bus master: only reads move it then.
  bool run() {
    if ((config_word(hw::pcie::config_command) & command_bus_master) == 0) return false;
    clock_(clocks_per_run);
    return true;
  }

  uint64_t dma_bytes() const { return dma_bytes_; }
  uint64_t refused_dma() const { return refused_dma_; }

 private:
  using Read = void(uint64_t, void*, uint32_t);
  using Write = void(uint64_t, const void*, uint32_t);

  static constexpr uint32_t clocks_per_read = 16, clocks_per_run = 64;
  static constexpr uint32_t config_class = 0x08;
  static constexpr uint32_t config_iommu_root = 0xF4;  // Only in this rig: guest.sh writes it.
  static constexpr uint32_t command_bus_master = 4;
  static constexpr uint64_t bar_flags = 0xF, bar_prefetchable = 8;
  static inline Function* instance = nullptr;

  template <class Signature>
  Signature* symbol(const char* name) const {
    void* address = dlsym(library_, name);
    if (address == nullptr) throw std::runtime_error{fmt::format("the simulator has no {}", name)};
    return reinterpret_cast<Signature*>(address);
  }

  void define(uint32_t offset, uint32_t value, uint32_t writable) {
    std::memcpy(&config_[offset], &value, sizeof value);
    std::memcpy(&writable_[offset], &writable, sizeof writable);
  }

  uint32_t config_word(uint32_t offset) const {
    uint32_t value = 0;
    std::memcpy(&value, &config_[offset], sizeof value);
    return value;
  }

  uint64_t bar_address(uint32_t bar) const { return config_word(hw::pcie::config_bar(bar)) & ~bar_flags; }

  // A refused read gives all ones, and a refused write is dropped.
  void dma(uint64_t address, void* data, uint32_t bytes, bool write) {
    for (std::span rest{static_cast<std::byte*>(data), bytes}; !rest.empty();) {
      const size_t piece = std::min(rest.size(), GuestMemory::page_bytes - address % GuestMemory::page_bytes);
      if (std::byte* guest =
              memory_.resolve(config_word(config_iommu_root), device_number << 3, address, write)) {
        std::memcpy(write ? guest : rest.data(), write ? rest.data() : guest, piece);
        dma_bytes_ += piece;
      } else {
        if (!write) std::memset(rest.data(), 0xFF, piece);
        ++refused_dma_;
      }
      address += piece;
      rest = rest.subspan(piece);
    }
  }

  void* library_;
  Read* read_;
  Write* write_;
  void (*clock_)(uint32_t);
  GuestMemory memory_;
  std::array<uint8_t, 4096> config_{}, writable_{};
  std::array<uint64_t, 3> simulator_bars_{};
  uint64_t dma_bytes_ = 0, refused_dma_ = 0;
};

}  // namespace fttt::qemu
