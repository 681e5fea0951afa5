// The one core that touches host memory. It never computes, so resetting it at any moment is harmless.
#pragma once

#include "firmware/rt/hart.hpp"

namespace fttt::rt {

[[noreturn]] void run_gateway(Hart& hart);

}  // namespace fttt::rt
