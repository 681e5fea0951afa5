#include "runtime/cli/common/interrupt.hpp"

#include <sys/time.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>

namespace fttt::cli {
namespace {

constexpr std::array stop_signals{SIGINT, SIGTERM, SIGHUP};
constexpr useconds_t interrupt_poll_us = 100'000;

std::atomic<const InterruptScope*> innermost_scope = nullptr;
std::array<struct sigaction, stop_signals.size()> earlier_actions;

// A call that waits on a pipe or a terminal may begin just after the signal, and the C library starts some
// again. So from now until the process ends, a timer makes every such call fail with EINTR.
void break_blocking_calls() {
  struct sigaction action {};
  action.sa_handler = [](int) {};
  sigaction(SIGALRM, &action, nullptr);
  constexpr timeval period{.tv_sec = 0, .tv_usec = interrupt_poll_us};
  const itimerval timer{.it_interval = period, .it_value = period};
  setitimer(ITIMER_REAL, &timer, nullptr);
}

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
  if (!stop_requested.exchange(true)) {
    break_blocking_calls();
    if (scope != nullptr && scope->hook_ != nullptr) scope->hook_(scope->user_);
  }
  errno = saved_errno;
}

void wait_for_interrupt() {
  // Another thread may be the one that takes the signal, so pause() could sleep for ever.
  while (!interrupted()) usleep(interrupt_poll_us);
}

}  // namespace fttt::cli
