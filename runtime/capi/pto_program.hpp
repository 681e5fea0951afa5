// The program handle, and the thread's record of why a program was last refused.
#pragma once

#include <mutex>

#include "runtime/pto/check.hpp"

struct ft_tt_pto_program {
  mutable std::mutex mutex;  // Guards the rest.
  fttt::pto::Program program;
  fttt::pto::RuleSet rules = fttt::pto::RuleSet::none;
  std::string listing;
};

namespace fttt::capi {

// Keeps the detail for ft_tt_pto_last_rejection() and returns it as an error.
Failure reject(const pto::Rejection& rejection);

// A failure is passed through reject(). Success clears the thread's record.
Result<void> record(const pto::Verdict<void>& verdict);

// pto::check() under the program's lock, with the outcome recorded.
Result<pto::Checked> check_program(const ft_tt_pto_program& program, uint32_t member_count);

}  // namespace fttt::capi
