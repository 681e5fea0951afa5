// The error of a command line that makes no sense.
#pragma once

#include "runtime/base/result.hpp"

namespace fttt::cli {

// Not a library status: Command::run() turns it into exit status 2.
inline constexpr Errc wrong_usage{2};

}  // namespace fttt::cli
