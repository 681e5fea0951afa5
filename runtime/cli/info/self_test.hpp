// ft-info --self-test: every core's memory and arithmetic, and every bank, against known answers.
#pragma once

#include <memory>

#include "runtime/backend/backend.hpp"

namespace fttt::cli {

struct SelfTestReport {
  struct Fault {
    std::string part;  // Such as "core (1, 2)" or "bank 3".
    std::string what;
  };

  uint32_t cores_passed = 0, banks_passed = 0;
  uint64_t l1_bytes = 0, dram_bytes = 0;  // Tested, over all cores and banks.
  std::vector<Fault> faults;
  std::vector<std::string> warnings;  // The library's, which say why it left a core out.
  Telemetry telemetry;                // Afterwards.
  uint32_t clock_mhz = 0;             // While it had an owner.
};

// Owns the card meanwhile, and writes only to DRAM that is free: to samples of it, or with `all_dram` to all.
// It fails only if the card cannot be opened or the user interrupts; whatever else goes wrong is a fault.
Result<SelfTestReport> self_test(const std::shared_ptr<Slot>& slot, bool all_dram);

}  // namespace fttt::cli
