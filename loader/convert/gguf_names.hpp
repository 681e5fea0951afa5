// From the tensor names of transformers, and of Mistral's own releases, to those of GGUF.
#pragma once

#include "loader/convert/checkpoint.hpp"

namespace fttt::convert {

// Renames each tensor that has a GGUF name, stacks the experts, and drops what is not a weight.
// `expert_count` is what the configuration promises, or 0.
Result<void> adopt_gguf_names(std::vector<SourceTensor>& tensors, uint64_t expert_count);

}  // namespace fttt::convert
