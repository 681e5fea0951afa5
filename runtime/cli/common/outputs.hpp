// Checking, before any work, that a command's outputs destroy nothing.
#pragma once

#include <string>
#include <vector>

#include "runtime/base/result.hpp"

namespace fttt::cli {

// No output may be an input, another output, or a file that check_replaceable() protects. The files need not
// exist yet, and empty paths are passed over.
Result<void> check_outputs(const std::vector<std::string>& outputs, std::vector<std::string> inputs);

}  // namespace fttt::cli
