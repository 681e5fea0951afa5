#include "runtime/base/log.hpp"

#include <pthread.h>

#include <memory>
#include <mutex>

namespace fttt {
namespace {
std::mutex log_mutex;
ft_tt_log_callback log_callback = nullptr;
void* log_user = nullptr;

// Another thread may be in the callback at a fork, and the child has no such thread to unlock the mutex.
[[gnu::constructor]] void unlock_log_at_fork() {
  pthread_atfork(nullptr, nullptr, [] { std::construct_at(&log_mutex); });
}
}  // namespace

void set_log_callback(ft_tt_log_callback callback, void* user) {
  const std::lock_guard lock{log_mutex};
  log_callback = callback;
  log_user = user;
}

void warn(const std::string& message) {
  const std::lock_guard lock{log_mutex};
  if (log_callback != nullptr) log_callback(log_user, message.c_str());
}

}  // namespace fttt
