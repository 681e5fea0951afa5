// Reads what the firmware is waiting for, to say why something has not finished.
#pragma once

#include <span>
#include <string>

#include "firmware/abi/l1.hpp"
#include "runtime/noc/card.hpp"

namespace fttt {

// The words that follow "waits for" in a message.
std::string_view describe(abi::Wait wait);

// Why a core has not passed its self-test.
std::string describe(const abi::SelfTest& test);

// One clause for each hart that is not idle.
Result<std::string> describe_waits(Card& card, NocCoord core);

// Names the core that most likely holds up command `number`: a member that has not finished it and waits
// for no other core, or else the gateway.
Result<std::string> describe_holdup(Card& card, NocCoord gateway, std::span<const NocCoord> members,
                                    uint32_t number);

}  // namespace fttt
