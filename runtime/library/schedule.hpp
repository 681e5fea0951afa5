// A whole graph laid over cores: each member's steps, the channels between members, and the use of each
// tensor.
#pragma once

#include "runtime/library/node.hpp"
#include "runtime/library/tensor_use.hpp"

namespace fttt::library {

// One member's part in a channel. Members are given by their indices. A list may hold the member itself.
struct ChannelEnds {
  std::vector<uint8_t> sources{}, destinations{};
  std::vector<Rect>
      rectangles{};  // If there are any, they cover the destinations and data goes by multicast.
  bool operator==(const ChannelEnds&) const = default;
};

using Channel = std::vector<ChannelEnds>;  // By member.

struct Path {
  std::vector<uint32_t> members;
  StepList list;
};

struct Schedule {
  Placement placement;
  std::vector<Path> paths;
  std::vector<Channel> channels;
  TermTable terms;
  std::vector<TensorUse> tensors;  // The operands in order, and then the results that go through DRAM.
  uint32_t operand_count = 0;
};

// The graph must have passed its check.
pto::Verdict<Schedule> schedule(const graph::Graph& graph, Placement placement);

}  // namespace fttt::library
