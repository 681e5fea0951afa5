// A grid: how members share matmuls of many rows. Each of its rows takes some rows of x, and each of its
// columns some columns of the weight. x passes along the rows and the weight along the columns, in chains.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "runtime/geometry/topology.hpp"
#include "runtime/graph/graph.hpp"

namespace fttt::library {

// One result of a sweep: a matmul's, or the SwiGLU of two matmuls whose own results never leave Dst.
struct Product {
  const graph::MatmulNode* matmul;
  const graph::MatmulNode* up;  // Null without SwiGLU; with it, `matmul` is the gate.
  const graph::View* y;

  uint32_t weights() const { return up != nullptr ? 2 : 1; }
  uint32_t tile_columns() const { return ceil_div(y->region.columns, tile::side); }
};

// Consecutive nodes that multiply one x, and so run as one.
struct Sweep {
  std::vector<Product> products;
  uint32_t nodes = 0;

  const graph::View& x() const { return products.front().matmul->x; }
  std::vector<graph::Access> accesses() const;
};

// The longest that starts at the first of these nodes. It has no nodes unless that is a matmul of many rows.
Sweep sweep_at(std::span<const graph::Node> nodes, const graph::Graph& graph);

struct Grid {
  // A member's neighbours in a chain.
  struct Neighbours {
    std::optional<NocCoord> before{}, after{};
  };
  struct Seat {
    uint32_t row, column;
    std::array<Neighbours, abi::flow_count> chains{};
  };

  uint32_t rows = 0, columns = 0;
  uint32_t weight_slots = 0, weight_slot_bytes = 0;
  uint32_t workspace_bytes = 0;
  std::vector<std::optional<Seat>> seats{};  // By member.

  uint32_t size() const { return rows * columns; }
  // Of a round; see Parts. Their sums take up to a third of the workspace.
  uint32_t most_round_columns() const;
  // For a graph whose other rings need more of L1. False if the workspace cannot shrink any further.
  bool shrink_workspace();
};

// In place of the library's choice, for tests and for tuning.
struct GridRequest {
  uint32_t rows, columns;
  bool has_least_workspace = false;
};

// The quickest grid of at most so many members for the graph's sweeps, if it has any. It has no seats yet.
std::optional<Grid> choose_grid(const graph::Graph& graph, uint32_t members, uint32_t banks,
                                const std::optional<GridRequest>& request);

// Gives seats to grid.size() of these members, so that chains are short and share few links.
void seat_members(Grid& grid, const Topology& topology, std::span<const NocCoord> cores);

// How a member with these tile rows in a pass cuts K, so that its x fits the workspace. With several parts,
// sums wait in the workspace, and so the columns go in rounds. Each round loads x again.
struct Parts {
  static Parts of(const Grid& grid, uint32_t pass_rows, uint32_t k_tiles, uint32_t columns);

  uint32_t count, tiles;  // The last may have fewer tiles.
  uint32_t x_slots;
};

}  // namespace fttt::library
