// Lays a path's buffers out in L1, and tells each step which harts must look at it.
#pragma once

#include "runtime/ops/lowering.hpp"

namespace fttt::ops {

struct PathRecords {
  std::vector<abi::Buffer> buffers;
  std::vector<abi::Step> steps;
};

// Buffers that a leader multicasts to get the same place in every path of a program.
pto::Verdict<PathRecords> assign_buffers(const LoweredPath& path);

}  // namespace fttt::ops
