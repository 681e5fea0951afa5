// Keeps a member's weights in L1 when a loop would read the same ones on every iteration.
#pragma once

#include "runtime/ops/buffers.hpp"

namespace fttt::ops {

// A ring with exactly one iteration's slots hands each load the slot that it filled the time before, so only
// the first iteration needs to read. This trims each ring to the size that spares the most reads in
// outermost loops, and marks those loads.
void keep_weights(PathRecords& records);

}  // namespace fttt::ops
