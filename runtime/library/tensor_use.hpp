// What a graph does with each of its tensors, which decides how a launch moves them.
#pragma once

#include "runtime/library/node.hpp"

namespace fttt::library {

// The tiles of a tensor that a launch stores: those of the mask between two numbers, which depend on scalars
// alone.
struct StoredTiles {
  TileMask mask{};
  Index first = 0, limit = 0;

  TileSelection at(std::span<const uint32_t> scalars) const {
    return {mask, static_cast<uint64_t>(first.at(scalars)), static_cast<uint64_t>(limit.at(scalars))};
  }
};

struct TensorUse {
  TensorShape shape;
  bool loaded = false;
  uint64_t stores = 0;        // Executed by all members together, at most.
  bool overwritten = false;   // Every tile is stored exactly once.
  bool packet_stores = true;  // Each store is one run of tiles, which fits one NoC packet.
  // Empty if what is stored has no such simple description. Then the tensor cannot be in host memory.
  std::optional<StoredTiles> stored = StoredTiles{};

  bool is_mask = false;  // Minus infinity belongs in it.

  // Of a result: it starts here in each bank's part of the scratch block, or in each member's part of L1.
  uint64_t offset = 0;
  uint32_t l1_stripe_tiles = 0;  // Zero unless it is in L1.

  bool is_used() const { return loaded || stores != 0; }

  // A loop around a node: the variable that is its index, and its count.
  struct Loop {
    uint32_t variable;
    Index count;
    int64_t least_count;
  };

  // Adds the stores of one node through one region.
  void add_writer(const Region& region, const Coverage& coverage, std::span<const Loop> loops);
  // Adds the loads and stores of a step that is executed this many times.
  void add_transfer(const NamedStep& step, uint64_t times);
};

}  // namespace fttt::library
