// A safetensors file does not say which axis of a matrix holds the inputs. These checks compare each tensor's
// shape with the family, the settings, its bias and the other tensors.
#pragma once

#include "loader/convert/plan.hpp"

namespace fttt::convert {

// It checks only the tensors that the plan keeps, after any transposition.
Result<void> check_shapes(const Checkpoint& checkpoint, const Plan& plan);

}  // namespace fttt::convert
