// The system calls and BAR accesses of the kmd and pci back ends, as an interface that tests can replace.
#pragma once

#include <fcntl.h>

#include <vector>

#include "runtime/backend/backend.hpp"

namespace fttt {

template <class T>
using SystemResult = Result<T, int>;  // The error is an errno value.

// Thread-safe.
class System {
 public:
  virtual ~System() = default;

  virtual SystemResult<int> open(const std::string& path, int flags) = 0;
  virtual void close(int fd) = 0;
  virtual SystemResult<void> ioctl(int fd, unsigned long request, void* argument) = 0;
  virtual SystemResult<void> lock(int fd, int command,
                                  struct flock& range) = 0;  // F_OFD_SETLK or F_OFD_GETLK.

  // No child inherits a mapping: it would keep the descriptor, and so the card, after this process died.
  virtual SystemResult<std::byte*> map(int fd, uint64_t offset, size_t bytes) = 0;
  virtual SystemResult<std::byte*> map_zeros(size_t bytes) = 0;  // In huge pages, if the kernel has any.
  virtual void replace_with_zeros(std::span<std::byte> mapping) = 0;
  virtual void unmap(std::span<std::byte> mapping) = 0;
  virtual size_t page_bytes() const = 0;

  // Small files of sysfs and procfs.
  virtual SystemResult<std::string> read_file(const std::string& path) = 0;
  virtual SystemResult<void> write_file(const std::string& path, std::string_view text) = 0;
  virtual std::optional<std::string> link_name(const std::string& path) = 0;  // The target's last part.
  virtual std::vector<std::string> list(const std::string& directory) = 0;

  // These can fail only in a test's stand-in for the system.
  virtual Result<void> load(const std::byte* device, std::span<std::byte> out) = 0;
  virtual Result<void> store(std::byte* device, std::span<const std::byte> data) = 0;
  virtual void fence() = 0;

  virtual Instant now() = 0;
  virtual Result<void> idle(Duration waited) = 0;
};

std::shared_ptr<System> linux_system();

// The handles below do not outlive their System.
class SystemFile {
 public:
  static SystemResult<SystemFile> open(System& system, const std::string& path, int flags) {
    return SystemFile{system, FT_TRY(system.open(path, flags | O_CLOEXEC))};
  }
  SystemFile(SystemFile&& other) noexcept : system_{other.system_}, fd_{std::exchange(other.fd_, -1)} {}
  ~SystemFile() {
    if (fd_ >= 0) system_.close(fd_);
  }

  int fd() const { return fd_; }

 private:
  SystemFile(System& system, int fd) : system_{system}, fd_{fd} {}

  System& system_;
  int fd_;
};

class SystemMapping {
 public:
  SystemMapping(System& system, std::byte* start, size_t bytes) : system_{system}, bytes_{start, bytes} {}
  SystemMapping(SystemMapping&& other) noexcept
      : system_{other.system_}, bytes_{std::exchange(other.bytes_, {})} {}
  ~SystemMapping() {
    if (!bytes_.empty()) system_.unmap(bytes_);
  }

  std::span<std::byte> bytes() const { return bytes_; }

 private:
  System& system_;
  std::span<std::byte> bytes_;
};

SystemResult<std::unique_ptr<Aperture>> map_aperture(System& system, int fd, uint64_t offset, size_t bytes);

// "cannot ACTION: cause", with the remedy and the code that go with the errno value.
Failure system_failure(std::string_view action, int errno_value);

// The value, or system_failure().
template <class T>
Result<T> attempt(std::string_view action, SystemResult<T> result) {
  if (!result) return system_failure(action, result.error());
  if constexpr (std::is_void_v<T>) {
    return {};
  } else {
    return std::move(*result);
  }
}

}  // namespace fttt
