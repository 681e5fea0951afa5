// A safetensors file does not say which axis of a matrix holds the inputs. These checks hold each tensor
// against all the evidence that there is: the family, the settings, its bias and the other tensors.
#pragma once

#include "loader/convert/plan.hpp"

namespace fttt::convert {

// It looks only at what the plan keeps, and as the plan orients it.
Result<void> check_shapes(const Checkpoint& checkpoint, const Plan& plan);

}  // namespace fttt::convert
