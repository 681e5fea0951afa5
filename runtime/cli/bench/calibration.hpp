// The subcommands of ft-bench that repeat published silicon measurements on the fake chip.
#pragma once

#include <string>

#include "runtime/base/result.hpp"

namespace fttt::bench {

Result<void> run_noc(const std::string& path, bool json);
Result<void> run_dram(const std::string& board, bool json);
Result<void> run_silicon(bool json);

}  // namespace fttt::bench
