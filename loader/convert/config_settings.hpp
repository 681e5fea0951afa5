// A folder's configuration under the key names of its GGUF. docs/convert.md lists them.
#pragma once

#include "loader/convert/checkpoint.hpp"

namespace fttt::convert {

// Fills `recorded`, for a checkpoint that has a family and a configuration. It refuses nothing, since the
// tensors are of use anyway: a value that makes no sense is kept as text, with a warning.
void record_configuration(Checkpoint& checkpoint);

}  // namespace fttt::convert
