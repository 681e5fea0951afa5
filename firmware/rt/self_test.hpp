// A worker proves its coprocessor before it takes a launch.
#pragma once

#include "firmware/hw/tile.hpp"

namespace fttt::rt {

// All five harts call it at boot. It returns only if the core has passed; abi::SelfTest tells the host why
// not.
void pass_self_test(hw::Hart id);

}  // namespace fttt::rt
