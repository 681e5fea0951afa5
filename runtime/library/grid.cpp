// Chooses a grid's shape, and where on the chip its chains run.
#include "runtime/library/grid.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <numeric>

#include "runtime/library/steps.hpp"

namespace fttt::library {
namespace {

// Alone, a matmul has room to fetch most of the next pass's x during this one, and more of the weight.
constexpr uint32_t lone_workspace_bytes = 960 * 1024, graph_workspace_bytes = 640 * 1024;
constexpr uint32_t least_workspace_bytes = 256 * 1024, workspace_step_bytes = 64 * 1024;
constexpr uint32_t lone_ring_bytes = 300 * 1024, graph_ring_bytes = 224 * 1024, least_weight_slots = 4;

// Each link of a chain delays the first piece, so a longer row has several heads.
constexpr uint32_t longest_x_chain = 16;

// What the choice of a shape depends on. All sizes are in tiles, unless they say bytes.
struct SweepSize {
  uint32_t rows, k;
  uint32_t columns;       // Of all products.
  uint32_t weights;       // For each of those, at most.
  uint32_t tile_cycles;   // Of the matrix unit, for the slowest product.
  uint64_t weight_bytes;  // Of all products,
  uint64_t y_bytes;       // and of their results and addends.
  auto operator<=>(const SweepSize&) const = default;
};

SweepSize size_of(const Sweep& sweep, const graph::Graph& graph) {
  constexpr uint32_t phase_cycles = 16, overhead_cycles = 2;
  const TensorShape x = graph.shape_of(sweep.x());
  SweepSize size{x.tile_rows(), x.tile_columns(), 0, 0, 0, 0, 0};
  for (const Product& product : sweep.products) {
    const TensorShape weight = graph.shape_of(product.matmul->weight);
    const uint32_t phases = std::popcount(phases_of(product.matmul->fidelity, weight.format));
    size.columns += product.tile_columns();
    size.weights = std::max(size.weights, product.weights());
    size.tile_cycles = std::max(size.tile_cycles, phases * phase_cycles + overhead_cycles);
    size.weight_bytes += product.weights() * weight.bytes();
    size.y_bytes += graph.shape_of(*product.y).bytes();
    if (product.matmul->addend) size.y_bytes += graph.shape_of(*product.matmul->addend).bytes();
  }
  return size;
}

template <class Visit>
void for_each_sweep(std::span<const graph::Node> nodes, const graph::Graph& graph, const Visit& visit) {
  while (!nodes.empty()) {
    if (const auto* loop = std::get_if<graph::Repeat>(&nodes[0].what))
      for_each_sweep(loop->body, graph, visit);
    const Sweep sweep = sweep_at(nodes, graph);
    if (sweep.nodes != 0) visit(sweep);
    nodes = nodes.subspan(std::max(sweep.nodes, 1U));
  }
}

// A rough figure, which only ranks shapes. The rates are what the fake's model gives to such traffic.
double estimate_cycles(const Grid& grid, const SweepSize& size, uint32_t banks, bool is_alone) {
  constexpr double bank_bytes_per_cycle = 40, link_bytes_per_cycle = 32, link_cycles = 600;
  constexpr double member_cycles = 40;     // For the gateway to start it.
  constexpr uint32_t lone_row_cycles = 3;  // More for each tile, in a pass of one row.
  constexpr double unhidden_share = 0.15;
  const uint32_t rows = ceil_div(size.rows, grid.rows), passes = ceil_div(rows, abi::pass_rows);
  const uint32_t columns = ceil_div(size.columns, grid.columns) * size.weights;
  const Parts parts = Parts::of(grid, std::min(rows, abi::pass_rows), size.k, columns);
  const uint32_t rounds = parts.count > 1 ? ceil_div(columns, grid.most_round_columns()) : 1;
  const uint32_t heads = ceil_div(grid.columns, longest_x_chain);

  const double row_bytes = 1.0 * size.k * tile::bytes(tile::Format::bf16) * rounds;
  const double weight_bytes = 1.0 * size.weight_bytes * passes;
  const double arithmetic =
      1.0 * columns * size.k * (rows * size.tile_cycles + rows % abi::pass_rows * lone_row_cycles);
  const double dram =
      (weight_bytes + row_bytes * size.rows * heads + size.y_bytes) / (bank_bytes_per_cycle * banks);
  const double links = std::max(weight_bytes / grid.columns, row_bytes * rows) / link_bytes_per_cycle;
  const double moving = std::max(dram, links);
  // A weight lies in one run in each bank. Unless the columns match those, they queue there in every pass.
  // A graph's widest matmuls would lose more on such a grid than its others gain.
  const double queueing = !is_alone || passes == 1 || grid.columns % banks == 0 ? 1 : 1.3;
  return std::max(arithmetic, queueing * moving) + unhidden_share * std::min(arithmetic, moving) +
         link_cycles * (grid.rows + ceil_div(grid.columns, heads)) + member_cycles * grid.size();
}

// NoC 1 flows towards lower y and then lower x, round a torus. Vertical links are the ones that chains share.
uint32_t hops_up(NocCoord from, NocCoord to) {
  return (from.y + hw::grid::mesh_height - to.y) % hw::grid::mesh_height;
}

// Orders `next` so that each of its members follows the one at the same place in `before`, nearest first.
void match_rows(std::span<const uint32_t> before, std::vector<uint32_t>& next,
                std::span<const NocCoord> cores) {
  std::vector<std::optional<uint32_t>> matched(next.size());
  for (uint32_t hops = 0; !next.empty(); hops++) {
    for (size_t row = 0; row < before.size(); row++) {
      const auto found = std::ranges::find_if(
          next, [&](uint32_t member) { return hops_up(cores[before[row]], cores[member]) == hops; });
      if (matched[row] || found == next.end()) continue;
      matched[row] = *found;
      next.erase(found);
    }
  }
  for (const std::optional<uint32_t>& member : matched) next.push_back(*member);
}

}  // namespace

uint32_t Grid::most_round_columns() const {
  constexpr uint32_t block_bytes = abi::pass_rows * abi::dst_tiles * tile::bytes(tile::Format::fp32);
  return workspace_bytes / 3 / block_bytes * abi::dst_tiles;
}

bool Grid::shrink_workspace() {
  if (workspace_bytes == least_workspace_bytes) return false;
  workspace_bytes -= workspace_step_bytes;
  return true;
}

Parts Parts::of(const Grid& grid, uint32_t pass_rows, uint32_t k_tiles, uint32_t columns) {
  const uint32_t pieces = ceil_div(k_tiles, abi::piece_tiles);
  uint32_t slots = grid.workspace_bytes / abi::x_piece_bytes;
  if (pieces * pass_rows <= slots) return {1, k_tiles, slots};
  const uint32_t sum_bytes = pass_rows *
                             std::min(round_up(columns, abi::dst_tiles), grid.most_round_columns()) *
                             tile::bytes(tile::Format::fp32);
  slots -= ceil_div(sum_bytes, abi::x_piece_bytes);
  const uint32_t part_pieces = ceil_div(pieces, ceil_div(pieces, slots / pass_rows));
  return {ceil_div(pieces, part_pieces), part_pieces * abi::piece_tiles, slots};
}

std::optional<Grid> choose_grid(const graph::Graph& graph, uint32_t members, uint32_t banks,
                                const std::optional<GridRequest>& request) {
  Grid grid;
  std::map<SweepSize, uint32_t> sizes;  // And how often each occurs.
  uint32_t most_rows = 0, most_columns = 0;
  for_each_sweep(graph.nodes(), graph, [&](const Sweep& sweep) {
    const SweepSize size = size_of(sweep, graph);
    sizes[size]++;
    most_rows = std::max(most_rows, size.rows);
    most_columns = std::max(most_columns, size.columns);
    for (const Product& product : sweep.products) {
      grid.weight_slot_bytes =
          std::max(grid.weight_slot_bytes,
                   abi::piece_tiles * abi::dst_tiles * graph.matrix_of(product.matmul->weight).tile_bytes());
    }
  });
  if (sizes.empty() || members == 0) return std::nullopt;
  const bool is_alone = graph.nodes().size() == 1;
  grid.weight_slots =
      std::max((is_alone ? lone_ring_bytes : graph_ring_bytes) / grid.weight_slot_bytes, least_weight_slots);
  grid.workspace_bytes = is_alone ? lone_workspace_bytes : graph_workspace_bytes;
  if (request) {
    grid.rows = std::min(request->rows, members);
    grid.columns = std::min(request->columns, members / grid.rows);
    if (request->has_least_workspace) grid.workspace_bytes = least_workspace_bytes;
    return grid;
  }

  std::optional<Grid> best;
  double fewest_cycles = 0;
  for (grid.rows = 1; grid.rows <= std::min(most_rows, members); grid.rows++) {
    for (grid.columns = 1; grid.columns <= std::min(most_columns, members / grid.rows); grid.columns++) {
      double cycles = 0;
      for (const auto& [size, count] : sizes) cycles += count * estimate_cycles(grid, size, banks, is_alone);
      if (best && cycles >= fewest_cycles) continue;
      best = grid;
      fewest_cycles = cycles;
    }
  }
  return best;
}

// NoC 0 flows east and then south. So a column of the grid runs down a column of the chip, on the side of the
// banks that hold its share of each weight. x flows the other way, from the last column to the first.
void seat_members(Grid& grid, const Topology& topology, std::span<const NocCoord> cores) {
  std::vector<uint32_t> order(cores.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](uint32_t member) {
    const MeshCoord at = *topology.mesh_of(cores[member]);
    return std::pair{(at.x + hw::grid::mesh_width - topology.banks[0].noc0_mesh.x) % hw::grid::mesh_width,
                     at.y};
  });
  grid.seats.assign(cores.size(), std::nullopt);
  const auto link = [&](abi::Flow flow, uint32_t from, uint32_t to) {
    grid.seats[from]->chains[flow].after = cores[to];
    grid.seats[to]->chains[flow].before = cores[from];
  };
  const uint32_t chain_columns = ceil_div(grid.columns, ceil_div(grid.columns, longest_x_chain));
  std::vector<uint32_t> before;
  for (uint32_t column = grid.columns; column-- != 0;) {
    const auto first = order.begin() + static_cast<ptrdiff_t>(column * cores.size() / grid.columns);
    const std::vector<uint32_t> downwards{first, first + grid.rows};
    std::vector<uint32_t> by_row = downwards;
    const bool is_head = (grid.columns - 1 - column) % chain_columns == 0;
    if (!is_head) match_rows(before, by_row, cores);
    for (uint32_t row = 0; row < grid.rows; row++) grid.seats[by_row[row]] = {row, column};
    for (uint32_t row = 0; row < grid.rows; row++) {
      if (row != 0) link(abi::weight_flow, downwards[row - 1], downwards[row]);
      if (!is_head) link(abi::x_flow, before[row], by_row[row]);
    }
    before = std::move(by_row);
  }
}

}  // namespace fttt::library
