// Ctrl-C, SIGTERM and SIGHUP as a request to stop.
#pragma once

#include <csignal>

#include "runtime/base/result.hpp"

namespace fttt::cli {

// While one of these lives, the first signal sets interrupted() and calls the hook, and a second Ctrl-C ends
// the process as usual. They may nest; the innermost hook is called.
class InterruptScope {
 public:
  using Hook = void (*)(void* user);  // Runs in the signal handler, so it must be async-signal-safe.

  explicit InterruptScope(Hook hook = nullptr, void* user = nullptr);
  ~InterruptScope();
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;

 private:
  static void handle(int signal);

  Hook hook_;
  void* user_;
  const InterruptScope* outer_;
};

bool interrupted();

// Errc::canceled once interrupted().
Result<void> check_interrupt();

// Sleeps until interrupted(). It needs a live InterruptScope.
void wait_for_interrupt();

}  // namespace fttt::cli
