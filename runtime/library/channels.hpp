// The patterns in which members pass values to each other.
#pragma once

#include "runtime/library/schedule.hpp"

namespace fttt::library {

// In each group, from the leader to the others: by multicast or along a chain, as the placement says.
Channel sharing_channel(const Placement& placement);

// The rounds of a barrier. Members stand in rows of about the square root of their number. In the first round
// each signals its own row, and in the second one member of every other row, so each has then heard of all.
std::array<Channel, abi::barrier_rounds> barrier_channels(uint32_t members);

}  // namespace fttt::library
