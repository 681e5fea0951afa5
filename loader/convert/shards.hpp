// Finding and opening the safetensors files of one model, with or without an index.
#pragma once

#include "loader/convert/checkpoint.hpp"

namespace fttt::convert {

// `path` is an index, a whole model, or any one shard. Adds the files, and the tensors under their stored
// names.
Result<void> load_weights(Checkpoint& checkpoint, const std::string& path);

}  // namespace fttt::convert
