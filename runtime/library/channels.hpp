// The patterns in which members pass values to each other.
#pragma once

#include "runtime/library/schedule.hpp"

namespace fttt::library {

// In each group, from the leader to the others: by multicast or along a chain, as the placement says.
Channel sharing_channel(const Placement& placement);

// From each member to every other.
Channel barrier_channel(uint32_t members);

}  // namespace fttt::library
