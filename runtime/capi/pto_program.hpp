// The program handle, and the thread's record of why a program was last refused.
#pragma once

#include "runtime/pto/check.hpp"

struct ft_tt_pto_program {
  fttt::pto::Program program;
  fttt::pto::RuleSet rules = fttt::pto::RuleSet::none;
  std::string listing;
};

namespace fttt::capi {

// Keeps the detail for ft_tt_pto_last_rejection() and returns it as an error.
Failure reject(const pto::Rejection& rejection);

// pto::check(), with a failure passed through reject().
Result<pto::Checked> check_program(const ft_tt_pto_program& program, uint32_t member_count);

}  // namespace fttt::capi
