// Lets a program's short-lived results take turns in a few buffers.
#pragma once

#include "runtime/library/steps.hpp"

namespace fttt::library {

// The compiler keeps every buffer of a loop for the whole loop. That is too many for a chain of vector
// operations, so this renames those of the packer whose values are read only later in the same
// iteration.
void share_short_lived(StepList& list);

}  // namespace fttt::library
