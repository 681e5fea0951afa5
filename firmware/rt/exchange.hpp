// The gateway's part in an exchange between cards; see firmware/abi/exchange.hpp.
#pragma once

#include "firmware/rt/noc.hpp"

namespace fttt::rt {

// Carries out what the launch's members wait for, and lets them go on. `rounds` counts those that the launch
// has had. False means a stop.
bool exchange_at_gateway(Hart& hart, Noc& noc, const abi::Command& command, const abi::ExchangeStep& step,
                         uint32_t& rounds);

}  // namespace fttt::rt
