// The real System.
#include <dirent.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <mutex>
#include <thread>

#include "runtime/backend/mmio.hpp"
#include "runtime/backend/system.hpp"
#include "runtime/base/standard_streams.hpp"

namespace fttt {
namespace {

template <class Call>
auto uninterrupted(Call call) -> SystemResult<decltype(call())> {
  for (;;) {
    const auto result = call();
    if (result >= 0) return result;
    if (errno != EINTR) return tl::make_unexpected(errno);
  }
}

// Ownership ends, and the cleanup write is made, only when the last copy of a descriptor is closed. So a
// child of fork() closes its copies at once, or it would keep a dead parent's card from everyone.
struct ParentOnly {
  std::mutex mutex;  // Held across a fork, and from making a descriptor or mapping until it is marked.
  std::vector<int> descriptors;
};

// Never destroyed, since a program's static objects may close their devices at any point of its exit.
ParentOnly& parent_only() {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  static ParentOnly* state = nullptr;
  pthread_once(&once, [] {
    state = new ParentOnly;
    pthread_atfork([] { state->mutex.lock(); }, [] { state->mutex.unlock(); },
                   [] {
                     for (const int fd : state->descriptors) close(fd);
                     state->descriptors.clear();
                     state->mutex.unlock();
                   });
  });
  return *state;
}

SystemResult<std::byte*> map_for_this_process(void* at, size_t bytes, int flags, int fd, uint64_t offset) {
  const std::lock_guard lock{parent_only().mutex};
  void* start = mmap(at, bytes, PROT_READ | PROT_WRITE, flags, fd, static_cast<off_t>(offset));
  if (start == MAP_FAILED) return tl::make_unexpected(errno);
  if (madvise(start, bytes, MADV_DONTFORK) != 0) {
    const int cause = errno;
    munmap(start, bytes);
    return tl::make_unexpected(cause);
  }
  return static_cast<std::byte*>(start);
}

class Linux final : public System {
 public:
  SystemResult<int> open(const std::string& path, int flags) override {
    const StandardStreamGuard guard;
    ParentOnly& ours = parent_only();
    const std::lock_guard lock{ours.mutex};
    ours.descriptors.reserve(ours.descriptors.size() + 1);
    const int fd = FT_TRY(uninterrupted([&] { return ::open(path.c_str(), flags); }));
    ours.descriptors.push_back(fd);
    return fd;
  }

  void close(int fd) override {
    ParentOnly& ours = parent_only();
    const std::lock_guard lock{ours.mutex};
    if (std::erase(ours.descriptors, fd) > 0) ::close(fd);
  }

  SystemResult<void> ioctl(int fd, unsigned long request, void* argument) override {
    FT_TRY(uninterrupted([&] { return ::ioctl(fd, request, argument); }));
    return {};
  }

  SystemResult<void> lock(int fd, int command, struct flock& range) override {
    FT_TRY(uninterrupted([&] { return fcntl(fd, command, &range); }));
    return {};
  }

  SystemResult<std::byte*> map(int fd, uint64_t offset, size_t bytes) override {
    return map_for_this_process(nullptr, bytes, MAP_SHARED, fd, offset);
  }

  SystemResult<std::byte*> map_zeros(size_t bytes) override {
    constexpr size_t huge_page_bytes = 2 << 20;
    std::byte* wide =
        FT_TRY(map_for_this_process(nullptr, bytes + huge_page_bytes, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    const size_t skip = -reinterpret_cast<uintptr_t>(wide) % huge_page_bytes;
    if (skip > 0) munmap(wide, skip);
    munmap(wide + skip + bytes, huge_page_bytes - skip);
    madvise(wide + skip, bytes, MADV_HUGEPAGE);
    return wide + skip;
  }

  void replace_with_zeros(std::span<std::byte> mapping) override {
    // If this fails, the mapping stays, and the driver lets go when it is unmapped.
    static_cast<void>(mmap(mapping.data(), mapping.size(), PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0));
  }

  void unmap(std::span<std::byte> mapping) override { munmap(mapping.data(), mapping.size()); }
  size_t page_bytes() const override { return sysconf(_SC_PAGESIZE); }

  SystemResult<std::string> read_file(const std::string& path) override {
    const auto file = FT_TRY(SystemFile::open(*this, path, O_RDONLY));
    std::string text(page_bytes(), '\0');  // The most that sysfs puts in a file.
    text.resize(FT_TRY(uninterrupted([&] { return ::read(file.fd(), text.data(), text.size()); })));
    return text;
  }

  SystemResult<void> write_file(const std::string& path, std::string_view text) override {
    const auto file = FT_TRY(SystemFile::open(*this, path, O_WRONLY));
    FT_TRY(uninterrupted([&] { return ::write(file.fd(), text.data(), text.size()); }));
    return {};
  }

  std::optional<std::string> link_name(const std::string& path) override {
    std::array<char, PATH_MAX> buffer{};
    const ssize_t length = readlink(path.c_str(), buffer.data(), buffer.size());
    if (length < 0) return std::nullopt;
    const std::string_view target{buffer.data(), static_cast<size_t>(length)};
    return std::string{target.substr(target.rfind('/') + 1)};
  }

  std::vector<std::string> list(const std::string& directory) override {
    std::vector<std::string> names;
    const StandardStreamGuard guard;
    const std::unique_ptr<DIR, int (*)(DIR*)> stream{opendir(directory.c_str()), closedir};
    while (const dirent* entry = stream ? readdir(stream.get()) : nullptr) {
      if (entry->d_name[0] != '.') names.emplace_back(entry->d_name);
    }
    return names;
  }

  Result<void> load(const std::byte* device, std::span<std::byte> out) override {
    mmio::load(device, out);
    return {};
  }
  Result<void> store(std::byte* device, std::span<const std::byte> data) override {
    mmio::store(device, data);
    return {};
  }
  void fence() override { mmio::fence(); }

  Instant now() override { return Instant{std::chrono::steady_clock::now().time_since_epoch()}; }

  // Spinning covers a launch that reads 2 GB of weights. After that a nap adds a few percent to the wait.
  Result<void> idle(Duration waited) override {
    constexpr Duration spin = std::chrono::milliseconds{5};
    constexpr Duration longest_nap = std::chrono::milliseconds{1};
    constexpr int nap_divisor = 64;
    if (waited < spin) {
      mmio::relax();
    } else {
      std::this_thread::sleep_for(std::min(waited / nap_divisor, longest_nap));
    }
    return {};
  }
};

}  // namespace

std::shared_ptr<System> linux_system() { return std::make_shared<Linux>(); }

}  // namespace fttt
