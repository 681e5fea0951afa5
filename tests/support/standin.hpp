// Stands in for the kernel under the kmd and pci back ends, with one fake chip behind it.
//
// It is harsher than a real host: write-combined stores stay put until their thread fences, and even then
// arrive, in reverse, only when their window is read.
#pragma once

#include <map>
#include <mutex>
#include <thread>

#include "runtime/backend/fake.hpp"
#include "runtime/backend/system.hpp"
#include "tests/support/standin_driver.hpp"

namespace fttt::test {

class StandIn final : public System, public std::enable_shared_from_this<StandIn> {
 public:
  static constexpr char pci_address[] = "0000:c1:00.0";

  static std::shared_ptr<StandIn> make(const StandInOptions& options = {});
  explicit StandIn(const StandInOptions& options, Fake fake);

  // card:0, or pci:ADDRESS if no driver is bound.
  std::shared_ptr<Slot> slot();
  fake::Chip* fake_chip() { return fake_chip_; }

  struct Counts {
    uint64_t system_calls = 0, loads = 0, stores = 0;
  };
  Counts counts();
  std::string leaks();                    // What is still held, or nothing.
  std::vector<std::string> violations();  // What would have hurt on a real host.
  uint32_t power_flags();                 // As the driver last sent them.

  // The n-th system call from now that can fail does, with this errno value. Gives whether the last
  // such order is still waiting.
  bool fail_call(uint64_t nth, int errno_value);
  void reset_by_another_process();

  // Whether this thread is inside any stand-in, whose allocations are not the library's.
  static bool is_running();

  SystemResult<int> open(const std::string& path, int flags) override;
  void close(int fd) override;
  SystemResult<void> ioctl(int fd, unsigned long request, void* argument) override;
  SystemResult<void> lock(int fd, int command, struct flock& range) override;
  SystemResult<std::byte*> map(int fd, uint64_t offset, size_t bytes) override;
  SystemResult<std::byte*> map_zeros(size_t bytes) override;
  void replace_with_zeros(std::span<std::byte> mapping) override;
  void unmap(std::span<std::byte> mapping) override;
  size_t page_bytes() const override { return StandInDriver::page_bytes; }
  SystemResult<std::string> read_file(const std::string& path) override;
  SystemResult<void> write_file(const std::string& path, std::string_view text) override;
  std::optional<std::string> link_name(const std::string& path) override;
  std::vector<std::string> list(const std::string& directory) override;
  Result<void> load(const std::byte* device, std::span<std::byte> out) override;
  Result<void> store(std::byte* device, std::span<const std::byte> data) override;
  void fence() override;
  Instant now() override { return chip_->now(); }
  Result<void> idle(Duration waited) override;

 private:
  class Entry;

  struct HeldStore {
    uint64_t offset;
    std::vector<std::byte> data;
    std::thread::id thread;
  };
  struct Mapped {
    int fd = -1;
    size_t bytes = 0;
    StandInDriver::Target target;
    std::vector<HeldStore> combining, in_flight;
    size_t in_flight_bytes = 0;
  };
  struct Opened {
    uint32_t references = 1;  // The descriptor and each mapping.
    bool closed = false;
    std::optional<uint32_t> sysfs_bar;
    bool write_combined = false;
  };

  SystemResult<void> begin_call();
  SystemResult<Opened> open_sysfs_bar(const std::string& path) const;
  void drop_reference(int fd);
  Result<std::pair<Mapped*, uint64_t>> locate(const std::byte* device, size_t bytes);
  Result<void> deliver(Mapped& mapped);
  void check_no_stores_held(uint32_t window);

  const StandInOptions options_;
  std::shared_ptr<Simulator> chip_;
  fake::Chip* fake_chip_;
  std::mutex mutex_;
  std::vector<std::string> violations_;
  StandInDriver driver_;
  std::map<int, Opened> files_;
  std::map<uintptr_t, Mapped> mappings_;
  std::map<uint64_t, int> byte_locks_;
  int next_fd_ = 100;
  uintptr_t next_address_ = uintptr_t{1}
                            << 56;  // No pointer: touching a BAR except through the seam crashes.
  bool enabled_ = false;
  Counts counts_;
  uint64_t calls_until_failure_ = 0;
  int failure_ = 0;
};

}  // namespace fttt::test
