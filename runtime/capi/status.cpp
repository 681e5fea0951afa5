#include <fttt/status.h>

#include <array>

#include "runtime/base/log.hpp"
#include "runtime/capi/guard.hpp"

namespace {
// A fixed buffer, so that reporting cannot itself fail.
thread_local std::array<char, 2048> last_error;
}  // namespace

int fttt::capi::report(Errc code, std::string_view message) noexcept {
  last_error[message.copy(last_error.data(), last_error.size() - 1)] = '\0';
  return static_cast<int>(code);
}

const char* ft_tt_version(void) { return FTTT_VERSION; }

const char* ft_tt_last_error(void) { return last_error.data(); }

void ft_tt_set_log_callback(ft_tt_log_callback callback, void* user) {
  fttt::set_log_callback(callback, user);
}
