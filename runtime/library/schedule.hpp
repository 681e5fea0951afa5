// A whole graph laid over cores: each member's steps, the channels between members, and the use of each
// tensor.
#pragma once

#include "runtime/library/node.hpp"
#include "runtime/library/settled.hpp"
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
  uint32_t first_step = 0;  // Those before it are subroutines.
};

// A lone matmul or program has a path for each class of members. In any other graph all members share one
// path, which calls a subroutine for each node. Nodes that differ only in their tensors share those.
struct Schedule {
  Placement placement;
  std::vector<Path> paths;
  std::vector<uint32_t> node_of_call;  // A call also does any nodes between its own and the next call's.
  std::vector<Channel> channels;
  TermTable terms;
  OwnTable own;
  WordTable words;
  SettledScalars settled;
  std::vector<TensorUse> tensors;  // The operands in order, and then the places in which results take turns.
  uint32_t operand_count = 0;
  uint64_t scratch_bytes = 0;  // For results, in each bank.
  uint32_t l1_bytes = 0;       // For results, at the top of each member's buffers.

  bool has_subroutines() const { return paths.front().first_step != 0; }
};

// The graph must have passed its check.
pto::Verdict<Schedule> schedule(const graph::Graph& graph, Placement placement);

}  // namespace fttt::library
