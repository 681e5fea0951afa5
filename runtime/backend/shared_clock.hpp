// Keeps the fakes of one list at the same cycle, so that their waits for each other are timed correctly.
#pragma once

#include <memory>
#include <vector>

#include "runtime/base/fair_mutex.hpp"
#include "runtime/base/result.hpp"

namespace fttt {

namespace fake {
class Chip;
}

// Thread-safe. It keeps its chips alive.
class SharedClock {
 public:
  void add(std::shared_ptr<fake::Chip> chip);

  uint64_t cycle() const;
  // An access through a BAR takes time on its own chip only. This advances the others to the same cycle.
  void catch_up();
  // As Chip::run(), for all the chips. Only `waited`, for which the host waits, reports a fault.
  Result<void> run(fake::Chip& waited, uint64_t cycles);

 private:
  uint64_t latest() const;
  // True if a chip wrote host memory.
  bool run_all_to(uint64_t cycle);

  mutable FairMutex mutex_;
  std::vector<std::shared_ptr<fake::Chip>> chips_;
};

}  // namespace fttt
