// Keeping an output from replacing something that is hard to get back.
#pragma once

#include <string>

#include "loader/sniff/sniff.hpp"
#include "runtime/base/result.hpp"

namespace fttt {

// Fails if `path` holds a checkpoint, an artifact or a fake card's DRAM, unless the output is of that `kind`.
Result<void> check_replaceable(const std::string& path, FileKind kind = FileKind::unknown);

}  // namespace fttt
