#include "runtime/cli/common/interrupt.hpp"

#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>

namespace fttt::cli {
namespace {

constexpr std::array stop_signals{SIGINT, SIGTERM, SIGHUP};
constexpr useconds_t interrupt_poll_us = 100'000;

std::atomic<bool> stop_requested = false;
std::atomic<const InterruptScope*> innermost_scope = nullptr;
std::array<struct sigaction, stop_signals.size()> earlier_actions;

}  // namespace

InterruptScope::InterruptScope(Hook hook, void* user) : hook_{hook}, user_{user}, outer_{innermost_scope} {
  innermost_scope = this;
  if (stop_requested && hook_ != nullptr) hook_(user_);
  if (outer_ != nullptr) return;
  for (size_t i = 0; i < stop_signals.size(); ++i) {
    sigaction(stop_signals[i], nullptr, &earlier_actions[i]);
    if (stop_signals[i] == SIGHUP && earlier_actions[i].sa_handler == SIG_IGN) continue;  // Under nohup.
    struct sigaction action {};
    action.sa_handler = handle;
    // timeout(1) sends SIGTERM twice, so only a repeated Ctrl-C counts as impatience.
    action.sa_flags = SA_RESTART | (stop_signals[i] == SIGINT ? SA_RESETHAND : 0);
    sigaction(stop_signals[i], &action, nullptr);
  }
}

InterruptScope::~InterruptScope() {
  innermost_scope = outer_;
  if (outer_ != nullptr) return;
  for (size_t i = 0; i < stop_signals.size(); ++i) sigaction(stop_signals[i], &earlier_actions[i], nullptr);
}

void InterruptScope::handle(int /*signal*/) {
  const int saved_errno = errno;
  const InterruptScope* scope = innermost_scope;
  if (!stop_requested.exchange(true) && scope != nullptr && scope->hook_ != nullptr)
    scope->hook_(scope->user_);
  errno = saved_errno;
}

bool interrupted() { return stop_requested; }

Result<void> check_interrupt() {
  if (interrupted()) return fail(Errc::canceled, "interrupted");
  return {};
}

void wait_for_interrupt() {
  // Another thread may be the one that takes the signal, so pause() could sleep for ever.
  while (!interrupted()) usleep(interrupt_poll_us);
}

}  // namespace fttt::cli
