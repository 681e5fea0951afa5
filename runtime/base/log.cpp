#include "runtime/base/log.hpp"

#include <mutex>

namespace fttt {
namespace {
std::mutex log_mutex;
ft_tt_log_callback log_callback = nullptr;
void* log_user = nullptr;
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
