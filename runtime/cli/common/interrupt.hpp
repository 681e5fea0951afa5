// Ctrl-C, SIGTERM and SIGHUP as a request to stop.
#pragma once

#include <csignal>

#include "runtime/base/interrupt.hpp"

namespace fttt::cli {

// While one of these lives, the first signal sets interrupted() and calls the hook, and a second Ctrl-C ends
// the process as usual. After the first signal, no output can block for long. They may nest; the innermost
// hook is called.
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

// Sleeps until interrupted(). It needs a live InterruptScope.
void wait_for_interrupt();

}  // namespace fttt::cli
