// Quantised safetensors models: pairing FP8 weights with their scales, and explaining the other schemes.
#pragma once

#include "loader/convert/checkpoint.hpp"

namespace fttt::convert {

// Moves each scale into the FP8 tensor that it multiplies, and drops the scales of activations. A tensor that
// cannot be read for certain gets a fault. The tensors still have their stored names.
void resolve_quantisation(Checkpoint& checkpoint);

}  // namespace fttt::convert
