// The patterns in which members pass values to each other.
#pragma once

#include "runtime/library/schedule.hpp"

namespace fttt::library {

// In each group, from the leader to the others: by multicast or along a chain, as the placement says.
Channel sharing_channel(const Placement& placement);

// From each of the first `senders` members to each of the first `receivers`.
Channel all_to_all_channel(uint32_t members, uint32_t senders, uint32_t receivers);

}  // namespace fttt::library
