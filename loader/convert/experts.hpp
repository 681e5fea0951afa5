// Making one stack of a layer's experts, whether the checkpoint stores them one by one or fused.
#pragma once

#include "loader/convert/checkpoint.hpp"

namespace fttt::convert {

// The tensors have their GGUF names. Afterwards each name of experts belongs to one tensor of three axes.
Result<void> stack_experts(Checkpoint& checkpoint);

}  // namespace fttt::convert
