// What a checked program does with each of its tensors, which decides how a launch moves them.
#pragma once

#include "runtime/device/tensor.hpp"
#include "runtime/pto/check.hpp"

namespace fttt::ops {

struct TensorUse {
  TensorShape shape;
  bool loaded = false;
  uint64_t stores = 0;        // Executed, by all members together.
  bool overwritten = false;   // Every tile is stored exactly once, so its old values do not matter.
  bool packet_stores = true;  // Each store is one run of tiles, which fits one NoC packet.

  bool needs_input() const { return loaded || (stores != 0 && !overwritten); }
};

TensorShape shape_of(const pto::TensorDeclaration& declaration);

std::vector<TensorUse> find_uses(const pto::Checked& checked);

}  // namespace fttt::ops
