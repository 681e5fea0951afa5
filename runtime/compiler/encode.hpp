// Writes a schedule as the records that the firmware reads.
#pragma once

#include "runtime/compiler/executable.hpp"

namespace fttt::compiler {

// Each member copies the whole executable to its L1, so a large one takes room from the buffers.
inline constexpr uint32_t max_executable_bytes = 384 * 1024;

// Given an executable's schedule and scalars, fills in the rest.
pto::Verdict<void> encode(Executable& executable, const Topology& topology);

}  // namespace fttt::compiler
