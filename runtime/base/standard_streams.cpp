#include "runtime/base/standard_streams.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <mutex>
#include <utility>

namespace fttt {
namespace {

std::mutex stream_mutex;  // Guards these two.
unsigned stream_guards = 0;
std::array<bool, STDERR_FILENO + 1> has_stand_in{};

void place_stand_ins() {
  for (;;) {
    const int fd = open("/", O_PATH | O_CLOEXEC);
    if (fd < 0) return;
    if (fd > STDERR_FILENO) {
      close(fd);
      return;
    }
    has_stand_in.at(fd) = true;
  }
}

void remove_stand_ins() {
  for (int fd = 0; fd <= STDERR_FILENO; ++fd) {
    if (!std::exchange(has_stand_in.at(fd), false)) continue;
    const int flags = fcntl(fd, F_GETFL);
    if (flags >= 0 && (flags & O_PATH) != 0) close(fd);  // Else the program has put a stream there since.
  }
}

// The threads that held guards do not exist in a child.
[[gnu::constructor]] void drop_guards_at_fork() {
  pthread_atfork([] { stream_mutex.lock(); }, [] { stream_mutex.unlock(); },
                 [] {
                   stream_guards = 0;
                   remove_stand_ins();
                   stream_mutex.unlock();
                 });
}

}  // namespace

StandardStreamGuard::StandardStreamGuard() {
  const std::lock_guard lock{stream_mutex};
  ++stream_guards;
  place_stand_ins();
}

StandardStreamGuard::~StandardStreamGuard() {
  const int cause = errno;
  {
    const std::lock_guard lock{stream_mutex};
    if (--stream_guards == 0) remove_stand_ins();
  }
  errno = cause;
}

}  // namespace fttt
