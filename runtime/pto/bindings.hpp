// Whether a bundle's stream of bindings is complete.
// Source: descriptor-legality.asl, tile-bindings.asl, scalar-schema.asl.
#pragma once

#include "runtime/pto/operations.hpp"

namespace fttt::pto {

// `source_count` is how many Local sources the operation takes before post-processing: the catalogue's
// number, or the matrix dispatcher's own. `fault` is what an incomplete stream raises for this operation.
Verdict<void> check_bindings(const Operation& operation, const Bundle& bundle, size_t source_count,
                             Fault fault);

}  // namespace fttt::pto
