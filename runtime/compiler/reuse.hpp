// Keeps a member's weights in L1 when a loop would read the same ones on every iteration.
#pragma once

#include "runtime/compiler/buffers.hpp"

namespace fttt::compiler {

// A ring with exactly one iteration's slots hands each load the slot that it filled the time before, so only
// the first iteration needs to read. This trims each ring to the size that spares the most reads in
// outermost loops, and marks those loads. `named` are the same steps, and say which loads repeat.
void keep_weights(PathRecords& records, std::span<const library::NamedStep> named);

}  // namespace fttt::compiler
