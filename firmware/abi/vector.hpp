// The state in which the firmware keeps the vector unit, for the routines that the host composes. Each
// routine must also leave all lanes enabled.
#pragma once

#include "firmware/hw/tensix_vector.hpp"

namespace fttt::abi::vector {

// It clears the Dst counter, so that an instruction's address counts from the step's row alone.
inline constexpr uint32_t address_mode = 7;

// The constant registers, which the exponential needs.
enum Constant : uint32_t { log2_e = hw::tensix::sfpu::first_constant, rounder, ln2_low, half_square };
inline constexpr float constants[] = {
    1.44269504F,
    12582912.F + 127,  // Adding this to k leaves k + 127 in the lowest bits.
    0.00174093056F,    // ln 2 - 0.69140625
    0.49999229F,       // The fitted coefficient of r^2.
};

}  // namespace fttt::abi::vector
