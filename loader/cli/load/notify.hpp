// Telling systemd that a unit of Type=notify is ready.
#pragma once

#include "runtime/base/result.hpp"

namespace fttt::cli {

// Says that start-up is over, so that dependent units may start. Does nothing outside such a unit.
Result<void> notify_ready();

}  // namespace fttt::cli
