// The state in which the firmware keeps the vector unit, for the routines that the host composes. Each
// routine must also leave all lanes enabled. A node that uses the constant registers sets them first.
#pragma once

#include "firmware/hw/tensix_vector.hpp"

namespace fttt::abi::vector {

// It clears the Dst counter, so that an instruction's address counts from the step's row alone.
inline constexpr uint32_t address_mode = 7;

}  // namespace fttt::abi::vector
