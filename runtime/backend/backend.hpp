// The interface that every back end implements: windows onto the NoC, host memory, a clock, and a cleanup
// write, which is one write to the card that is made when the process closes it or dies.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "firmware/hw/tlb.hpp"
#include "runtime/base/result.hpp"
#include "runtime/geometry/coord.hpp"

namespace fttt {

using Duration = std::chrono::nanoseconds;
// On the device's own clock: the host's steady clock for a card, simulated time otherwise.
using Instant = std::chrono::time_point<struct DeviceClock, Duration>;

enum class Access {
  owner,     // The only one; a second gets Errc::busy.
  observer,  // Keeps the card powered and reads it. It blocks nobody, and cannot write.
};

// Zeroed, page-aligned memory that the card reads and writes.
struct HostMemory {
  std::span<std::byte> bytes;
  uint64_t noc_address = 0;  // Of the first byte, at the PCIe tile.
};

// Zeroed memory that several cards reach. Each connection keeps it until the card can no longer write to it.
using SharedPages = std::shared_ptr<const std::span<std::byte>>;
inline constexpr size_t shared_pages_bytes = 2 << 20;  // Without an IOMMU, they must be one huge page.
Result<SharedPages> map_shared_pages();

struct NocWrite {
  NocCoord tile;
  uint64_t address = 0;
  uint32_t value = 0;
};

// How the host is connected to the card. What does not apply or is unknown is empty.
struct HostLink {
  std::string pci_address;
  std::string driver;  // Such as "tt-kmd 2.7.0".
  std::string speed, max_speed;
  uint32_t lanes = 0, max_lanes = 0;
  std::optional<uint32_t> numa_node;
  std::string iommu;  // "on", "passthrough" or "off".
  uint32_t large_windows = 0;
};

enum class WindowKind {
  control,     // 2 MiB, uncached and strictly ordered.
  bulk,        // 2 MiB, write-combined and relaxed.
  large_bulk,  // The same with 4 GiB.
};

enum class Caching { uncached, write_combined };

// A mapped range of a BAR. Offsets stay inside it.
class Aperture {
 public:
  virtual ~Aperture() = default;

  // An aligned word is a single access.
  virtual Result<void> read(uint64_t offset, std::span<std::byte> out) = 0;
  virtual Result<void> write(uint64_t offset, std::span<const std::byte> data) = 0;
  // Flushes this thread's earlier stores towards the card. Only a read through the same window shows that
  // they arrived.
  virtual void fence() = 0;

  Result<uint32_t> read32(uint64_t offset) {
    uint32_t value = 0;
    FT_TRY(read(offset, std::as_writable_bytes(std::span{&value, 1})));
    return value;
  }
  Result<void> write32(uint64_t offset, uint32_t value) {
    return write(offset, std::as_bytes(std::span{&value, 1}));
  }
};

// One thread uses a window at a time. A new one points wherever its last user left it.
class Window {
 public:
  virtual ~Window() = default;

  // `base` is a multiple of the window's size. The caller has made sure that its earlier writes arrived.
  virtual Result<void> aim(NocCoord tile, uint64_t base) = 0;
  virtual Aperture& aperture() = 0;
};

constexpr uint64_t bytes_of(WindowKind kind) {
  return kind == WindowKind::large_bulk ? hw::tlb::large_bytes : hw::tlb::small_bytes;
}

constexpr Caching caching_of(WindowKind kind) {
  return kind == WindowKind::control ? Caching::uncached : Caching::write_combined;
}

constexpr hw::tlb::Ordering ordering_of(WindowKind kind) {
  return kind == WindowKind::control ? hw::tlb::Ordering::strict : hw::tlb::Ordering::relaxed;
}

// One user's connection to a chip. It outlives its windows, and destroying it is closing the descriptor:
// the cleanup write fires, host memory goes, and ownership ends.
class Backend {
 public:
  virtual ~Backend() = default;

  // These two, now() and idle() may be called from several threads at once; the rest from one at a time.
  virtual Result<std::unique_ptr<Window>> open_window(WindowKind kind) = 0;
  // A register of the PCIe tile's NIU, read without the NoC.
  virtual Result<uint32_t> read_pcie_niu(uint32_t offset) = 0;

  // Errc::unavailable, with the cause and remedy, if none can be had.
  virtual Result<HostMemory> map_host_memory(size_t bytes) = 0;
  virtual Result<HostMemory> share_host_memory(const SharedPages& pages) = 0;
  virtual Result<void> set_cleanup(const std::optional<NocWrite>& write) = 0;
  // What the system does when the process dies, once its windows are gone. Host memory stays addressable.
  virtual void abandon() = 0;
  // The card is lost: closing must not access it.
  virtual void forsake() = 0;

  virtual Instant now() = 0;
  virtual Result<void> idle(Duration waited) = 0;

  virtual HostLink link() const = 0;
  // Whether some other connection owns the chip. Asking takes no lock, so it cannot make another process's
  // open fail.
  virtual Result<bool> has_other_owner() = 0;
  // The ids of the processes that may be that owner. Those that this process cannot see are left out.
  virtual std::vector<uint32_t> possible_owners() { return {}; }
};

// Where a chip is found. A simulated chip keeps its state for as long as its slot lives.
class Slot {
 public:
  virtual ~Slot() = default;
  virtual std::string name() const = 0;
  // Checks that the chip is a Blackhole, takes ownership if asked to, and powers it up.
  virtual Result<std::unique_ptr<Backend>> connect(Access access) = 0;
};

// `spec` is card:N, pci:ADDRESS, fake[:OPTIONS] or ttsim:PATH. The last two take the further option
// host-memory=off, as in "fake:host-memory=off" or "ttsim:PATH,host-memory=off". Each "fake" is a new chip.
// ttsim also takes chip=N.
Result<std::shared_ptr<Slot>> find_slot(std::string_view spec);

inline constexpr uint32_t max_listed_cards = 8;

// Splits a list of specs at its semicolons. Blanks around them, and empty ones, are dropped. Anything with no
// semicolon is a list of one.
std::vector<std::string> split_specs(std::string_view list);

// find_slot() for each of them. Its fakes share a clock.
Result<std::vector<std::shared_ptr<Slot>>> find_slots(std::string_view list);

// $FTTT_DEVICE, else "card:0".
std::string default_device_spec();

}  // namespace fttt
