// Applies PTO's rules to one bundle, in PTO's order, against a tile file.
// Source: tile-execution.asl, tlsu-layout-conversion.asl, cube-tmatmul.asl, cube-destination.asl.
#pragma once

#include "runtime/pto/domain.hpp"
#include "runtime/pto/program.hpp"
#include "runtime/pto/tile_file.hpp"

namespace fttt::pto {

// A bundle that has passed: its subviews are copied and its destinations allocated, but not yet written.
struct Dispatched {
  // Empty for a control bundle, and for one that is unsupported.
  std::optional<Op> op;
  std::vector<Slot> sources;  // In stream order; a subview's is its copy's.
  std::vector<Slot> copies;
  std::vector<std::pair<Slot, TileId>> results;
  std::optional<Rejection> unsupported;
  // The interpreter can run it, point by point, but `op` does not describe the whole domain.
  std::optional<Rejection> inexpressible;
};

// Judges the bundle at every point of the domain; subviews are copied as at its first point. After a fault
// the tile file must not be used again.
Verdict<Dispatched> dispatch(const Program& program, uint32_t bundle, const Domain& domain, RuleSet rules,
                             TileFile& tiles);

// Discards the copies and names the results.
void retire(const Dispatched& dispatched, TileFile& tiles);

}  // namespace fttt::pto
