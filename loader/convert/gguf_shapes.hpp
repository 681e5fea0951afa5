// Checking the shapes of a GGUF's tensors against its own settings.
#pragma once

#include "loader/convert/gguf_metadata.hpp"

namespace fttt::convert {

// Sets `fault` on each tensor whose shape contradicts its bias, or a setting with which other tensors agree.
// A setting with which no tensor agrees is taken to be out of date, and draws only a warning. So does a
// missing tensor.
void check_gguf_shapes(std::span<SourceTensor> tensors, const GgufMetadata& metadata);

}  // namespace fttt::convert
