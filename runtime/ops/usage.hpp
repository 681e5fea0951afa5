// What a checked program does with each of its tensors, which decides how a launch moves them.
#pragma once

#include "runtime/device/dense.hpp"
#include "runtime/pto/check.hpp"

namespace fttt::ops {

struct TensorUse {
  TensorShape shape;
  bool loaded = false;
  uint64_t stores = 0;        // Executed, by all members together.
  bool overwritten = false;   // Every tile is stored exactly once.
  bool packet_stores = true;  // Each store is one run of tiles, which fits one NoC packet.

  TileMask stored{};  // Null unless some tiles are stored and others are not.
};

TensorShape shape_of(const pto::TensorDeclaration& declaration);

std::vector<TensorUse> find_uses(const pto::Checked& checked);

// Fills in `overwritten` and `stored`, once lowering has shown that every store lies on tile boundaries.
void find_stored_tiles(const pto::Checked& checked, std::vector<TensorUse>& uses);

}  // namespace fttt::ops
