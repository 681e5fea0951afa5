// Gives each of a graph's values a tensor or buffers, and each hand-over its channel.
#pragma once

#include "runtime/library/schedule.hpp"

namespace fttt::library {

// By value. It adds the tensors and channels to the schedule, whose placement must be set.
std::vector<Home> find_homes(const graph::Graph& graph, Schedule& schedule);

// The number of this channel in the schedule, to which it is added if it is new.
uint16_t channel_number(Schedule& schedule, Channel channel);

}  // namespace fttt::library
