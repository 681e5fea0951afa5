// tt-kmd as its requests show it: its pools, its errno values and the order in which it releases things.
// It decodes by byte offset, and shares no declaration with the back end that it tests.
#pragma once

#include <array>
#include <map>

#include "runtime/backend/simulator.hpp"
#include "runtime/backend/system.hpp"

namespace fttt::test {

struct StandInOptions {
  std::string chip = "fake";
  bool driver_bound = true;
  std::array<uint8_t, 3> driver_version{2, 7, 0};
  uint16_t device_id = 0xB140;
  int open_errno = 0;  // Of the device node, or of the BARs' files.
  bool iommu = true;
  uint32_t large_windows = 8;
  bool has_dma_buffers = true;
  uint64_t first_bus_address = 0xFF00'0000'0000;
  bool refuses_power = false;
  bool powers_down = false;  // After the last close, as the real driver does: harts are reset, DRAM is lost.
  uint32_t lanes = 16;
};

// Not thread-safe.
class StandInDriver {
 public:
  static constexpr size_t page_bytes = 4096;

  struct alignas(page_bytes) Page {
    std::byte bytes[page_bytes];
  };
  using Pages = std::shared_ptr<std::vector<Page>>;

  // What a mapping reaches: part of a BAR, or memory.
  struct Target {
    uint32_t bar = 0;
    uint64_t offset = 0;
    bool write_combined = false;
    std::optional<uint32_t> window;
    Pages memory;
  };

  StandInDriver(const StandInOptions& options, Simulator& chip, std::vector<std::string>& violations)
      : options_{options}, chip_{chip}, violations_{violations} {}

  void open(int fd);
  void release(int fd);  // Once its descriptor and its mappings are all gone.
  SystemResult<void> ioctl(int fd, unsigned long request, void* argument);
  SystemResult<Target> map(int fd, uint64_t offset, size_t bytes);
  void unmap(const Target& target);
  // False if the access would have raised SIGBUS.
  bool check_access(int fd, const Target& target);
  void reset();

  size_t users() const { return users_.size(); }
  size_t windows() const { return windows_.size(); }
  size_t regions() const { return regions_.size(); }
  uint32_t power_flags() const { return power_flags_; }

 private:
  class Request;

  struct User {
    bool stale = false;
    std::optional<uint32_t> power_flags;
    std::optional<NocWrite> cleanup;
    std::map<uint8_t, Pages> buffers;
  };
  struct Tlb {
    int fd;
    uint32_t mappings = 0;
    std::optional<uint8_t> ordering;
  };
  struct Region {
    int fd;
    uint64_t bus_address;
    std::span<std::byte> memory;
    bool pinned;
  };

  int describe_device(Request request) const;
  int describe_driver(Request request) const;
  int list_mappings(Request request) const;
  int allocate_buffer(int fd, Request request);
  int pin(int fd, Request request);
  int unpin(int fd, Request request);
  int control_lock(int fd, Request request);
  int allocate_tlb(int fd, Request request);
  int free_tlb(int fd, Request request);
  int configure_tlb(int fd, Request request);
  int set_cleanup(int fd, Request request);
  int set_power(int fd, Request request);

  int add_region(int fd, std::span<std::byte> memory, bool pinned, Request request, size_t noc_address_at);
  void remove_region(uint32_t index);
  void aim(uint32_t window, NocCoord tile, uint64_t base, uint32_t ordering);
  void poke(uint32_t bar, uint64_t offset, uint32_t value);
  uint64_t reach(NocCoord tile, uint64_t address);
  uint32_t peek_arc(uint32_t address);
  void send_power();

  const StandInOptions& options_;
  Simulator& chip_;
  std::vector<std::string>& violations_;
  std::map<int, User> users_;
  std::map<uint32_t, Tlb> windows_;
  std::map<uint32_t, Region> regions_;
  std::map<uint8_t, int> locks_;
  uint32_t power_flags_ = 0;
};

}  // namespace fttt::test
