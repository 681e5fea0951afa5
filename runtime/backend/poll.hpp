// A bounded wait on a back end's own clock.
#pragma once

#include "runtime/backend/backend.hpp"

namespace fttt {

// Calls `look`, which returns Result<bool>, until it gives true. Returns false on a timeout.
template <class Look>
Result<bool> poll(Backend& backend, Duration timeout, Look look) {
  const Instant start = backend.now();
  for (;;) {
    // Sampled first, so that a host that was descheduled still gets one last look.
    const Duration waited = backend.now() - start;
    if (FT_TRY(look())) return true;
    if (waited >= timeout) return false;
    FT_TRY(backend.idle(waited));
  }
}

}  // namespace fttt
