// Whether the process has been asked to stop. Only a command's signal handler asks; the library installs
// none.
#pragma once

#include <atomic>

#include "runtime/base/result.hpp"

namespace fttt {

inline std::atomic<bool> stop_requested = false;

inline bool interrupted() { return stop_requested; }

// Errc::canceled once interrupted().
inline Result<void> check_interrupt() {
  if (interrupted()) return fail(Errc::canceled, "interrupted");
  return {};
}

}  // namespace fttt
