// Reading a safetensors model as one of a family: its tensors get their GGUF names, and those that do not
// belong, or are missing, are found.
#pragma once

#include "loader/convert/family.hpp"

namespace fttt::convert {

// With a null `stated`, the tensors suggest the family. `chosen` says that the user, and not the settings,
// stated it. Every guess and every missing tensor draws a warning.
Result<void> adopt_family(Checkpoint& checkpoint, const Family* stated, bool chosen);

}  // namespace fttt::convert
