// Lays a path's buffers out in L1, and tells each step which roles must look at it.
#pragma once

#include "runtime/library/schedule.hpp"

namespace fttt::compiler {

struct PathRecords {
  std::vector<abi::Buffer> buffers;
  std::vector<abi::Step> steps;
};

// The rings of the mover and the packer lie in layers, which take turns in the same part of L1.
enum class Layer : uint8_t { common, attention, grid };

// A path whose buffers have numbers and readers, but only their least number of slots and no addresses.
struct NumberedPath {
  PathRecords records;
  // By buffer.
  std::vector<library::Writer> writers;
  std::vector<Layer> layers;
  std::vector<bool> is_released;
};

pto::Verdict<NumberedPath> number_buffers(const library::Path& path);

// Buffers that a channel fills get the same place in every path of a graph.
pto::Verdict<PathRecords> lay_out_buffers(NumberedPath path, const library::Path& named,
                                          const library::Schedule& schedule, uint32_t first_address);

}  // namespace fttt::compiler
