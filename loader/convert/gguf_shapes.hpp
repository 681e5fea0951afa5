// Holding a GGUF's tensors to its own settings.
#pragma once

#include "loader/convert/gguf_metadata.hpp"

namespace fttt::convert {

// Gives a fault to each tensor that contradicts its bias, or a setting that other tensors bear out. A setting
// that no tensor bears out is only a stale label, of which an artifact keeps nothing, so it draws a warning.
// So does a missing tensor.
void check_gguf_shapes(std::span<SourceTensor> tensors, const GgufMetadata& metadata);

}  // namespace fttt::convert
