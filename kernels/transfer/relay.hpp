// The mover takes a grid's x from its chain whenever it would otherwise wait.
#pragma once

#include "firmware/rt/roles.hpp"

namespace fttt::kernel {

// Does that until the buffer has its value, or no piece is left. False means a stop.
[[gnu::noinline]] bool relay_until_filled(rt::MoverRole& role, uint32_t buffer);
// The same, until its writes are acknowledged.
[[gnu::noinline]] bool relay_until_stored(rt::MoverRole& role);

}  // namespace fttt::kernel
