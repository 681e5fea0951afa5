// A sweep's steps. A member takes its rows of x in passes of two tile rows. A pass's x stays in L1 while the
// member's columns of each weight flow by, in blocks that fill Dst. Each sum goes over all of K in order, so
// the bits are those of any other flow. Everything here is counted in tiles.
#include <numeric>

#include "runtime/library/vector_steps.hpp"

namespace fttt::library {
namespace {

constexpr BufferName grid_buffer(Writer writer) { return {BufferName::Owner::grid, 0, writer}; }
constexpr uint32_t dst_tile_rows = half_rows / abi::dst_tiles;
constexpr uint32_t sum_bytes = tile::bytes(tile::Format::fp32);

// What all members agree on.
struct SweepLayout {
  const Grid& grid;
  uint32_t k_tiles, passes, pass_rows;
  Parts parts;
  // By product. A round has at most so many columns of y.
  std::vector<uint32_t> rounds{}, round_columns{};
  std::vector<Index> first_column{};
  Index first_row{};
  std::array<uint32_t, abi::flow_count> neighbours_variable{};
};

// A member's tile rows, and its tile columns of each product. Members with equal ones share their steps.
struct SweepShare {
  uint32_t rows;
  std::vector<uint32_t> columns;
  auto operator<=>(const SweepShare&) const = default;
};

// Consecutive tiles along one axis.
struct Extent {
  Index first;
  uint32_t count;
};

// One product's work on the x that is in L1.
struct PanelWork {
  const Product& product;
  Extent rows, k, columns;
  bool opens, closes;  // The sums.
  bool frees;          // x.
};

bool has_swiglu(const Sweep& sweep) {
  return std::ranges::any_of(sweep.products, [](const Product& product) { return product.up != nullptr; });
}

bool loads_sums(const Sweep& sweep, const SweepLayout& layout) {
  return layout.parts.count > 1 || std::ranges::any_of(sweep.products, [](const Product& product) {
           return product.matmul->addend.has_value();
         });
}

class SweepWriter : VectorWriter {
 public:
  SweepWriter(const Sweep& sweep, const NodeContext& context, const SweepLayout& layout,
              const SweepShare& share)
      : VectorWriter{context, sweep.accesses()},
        sweep_{sweep},
        layout_{layout},
        share_{share},
        overlaps_swiglu_{has_swiglu(sweep) && !loads_sums(sweep, layout)} {}

  StepList write() {
    abi::RelayStep& x = relay(abi::Op::open_x, sweep_.x(), layout_.first_row, 0, layout_.k_tiles);
    x.rows = share_.rows;
    x.is_in_parts = layout_.parts.count > 1 ? 1 : 0;
    for (const Product& product : sweep_.products) {
      if (product.matmul->addend && !context().is_constant[product.matmul->addend->value])
        x.addends = abi::RelayStep::in_time;
    }
    if (layout_.parts.count > 1) x.repeats = std::reduce(layout_.rounds.begin(), layout_.rounds.end());
    if (has_swiglu(sweep_) && !overlaps_swiglu_) run(swiglu_constants());
    // The weights pass through every member of a column, even in a pass for which it has no rows.
    const uint32_t whole = share_.rows / abi::pass_rows, odd = share_.rows % abi::pass_rows;
    repeat(whole, [&](const Index& pass) {
      write_pass({layout_.first_row + pass * abi::pass_rows, abi::pass_rows});
    });
    if (odd != 0) write_pass({layout_.first_row + (share_.rows - odd), odd});
    if (whole + odd < layout_.passes) write_pass({0, 0});
    if (overlaps_swiglu_) add(abi::Op::leave_grid);
    add(abi::Op::close_x);
    return finish();
  }

 private:
  abi::RelayStep& relay(abi::Op op, const graph::View& view, const Index& tile_row, const Index& tile_column,
                        uint32_t k_tiles) {
    const bool is_x = op == abi::Op::open_x;
    const Port from = port(view);
    NamedStep& named = add(op);
    named.target = grid_buffer(is_x ? Writer::workspace : Writer::chain);
    abi::RelayStep& step = named.step.relay;
    step.tensor_tile = offset(from.region.tile_in(from.matrix, tile_row, tile_column));
    step.k_tiles = k_tiles;
    step.stride_tiles = is_x ? from.matrix.tiles_per_row_step() : from.matrix.tiles_per_column_step();
    step.rows = step.repeats = step.runs = 1;
    step.neighbours_variable = layout_.neighbours_variable[is_x ? abi::x_flow : abi::weight_flow];
    step.tensor = from.tensor;
    step.tile_bytes = from.matrix.tile_bytes();
    step.slots = is_x ? layout_.parts.x_slots : layout_.grid.weight_slots;
    return step;
  }

  void write_pass(const Extent& rows) {
    const size_t products = sweep_.products.size();
    size_t last = products - 1;
    while (last != 0 && share_.columns[last] == 0) last--;
    for (size_t number = 0; number < products; number++) {
      const Extent columns{layout_.first_column[number], share_.columns[number]};
      if (layout_.parts.count > 1) {
        write_rounds(number, rows, columns);
      } else {
        write_panel(
            {sweep_.products[number], rows, {0, layout_.k_tiles}, columns, true, true, number == last});
      }
    }
  }

  void write_rounds(size_t number, const Extent& rows, const Extent& columns) {
    const Product& product = sweep_.products[number];
    const uint32_t width = layout_.round_columns[number];
    cut(columns.count, width, [&](const Index& first, uint32_t count) {
      write_parts(product, rows, {columns.first + first, count});
    });
    if (ceil_div(columns.count, width) < layout_.rounds[number]) write_parts(product, rows, {0, 0});
  }

  void write_parts(const Product& product, const Extent& rows, const Extent& columns) {
    const uint32_t tiles = layout_.parts.tiles, last = (layout_.parts.count - 1) * tiles;
    write_panel({product, rows, {0, tiles}, columns, true, false, true});
    repeat(layout_.parts.count - 2, [&](const Index& part) {
      write_panel({product, rows, {(part + 1) * tiles, tiles}, columns, false, false, true});
    });
    write_panel({product, rows, {last, layout_.k_tiles - last}, columns, false, true, true});
  }

  void write_panel(const PanelWork& work) {
    if (work.columns.count == 0) {
      if (work.frees && work.rows.count != 0) multiply(work, 0, abi::BlockStep::frees);
      return;
    }
    const uint32_t width = abi::dst_tiles / work.product.weights();
    const uint32_t last = (work.columns.count - 1) / width * width;
    repeat(last / width, [&](const Index& block) { write_block(work, {block * width, width}, false); });
    write_block(work, {last, work.columns.count - last}, work.frees);
  }

  void load_addend(const PanelWork& work, const Extent& block) {
    const graph::MatmulNode& node = *work.product.matmul;
    const bool is_bias = node.addend_kind == graph::Addend::bias;
    const Port from = port(*node.addend);
    NamedStep& load = transfer(abi::Op::load_ahead, from, is_bias ? 0 : work.rows.first,
                               work.columns.first + block.first, block.count);
    load.step.transfer.runs = is_bias ? 1 : work.rows.count;
    load.step.transfer.tensor_run_stride = from.matrix.tiles_per_row_step();
    commit(load, stream_buffer, load.step.transfer.runs * block.count * from.matrix.tile_bytes());
  }

  // Blocks count from the first of the panel's columns.
  void write_block(const PanelWork& work, const Extent& block, bool frees) {
    const Product& product = work.product;
    if (work.opens && product.matmul->addend && work.rows.count != 0) load_addend(work, block);
    abi::RelayStep& weights = relay(abi::Op::relay_weight, product.matmul->weight, work.k.first,
                                    work.columns.first + block.first, work.k.count);
    weights.runs = block.count * product.weights();
    weights.is_pair = product.up != nullptr ? 1 : 0;

    const bool from_zero = work.opens && !product.matmul->addend;
    const bool stays_open = work.closes && product.up != nullptr && !overlaps_swiglu_;
    for (uint32_t row = 0; !from_zero && row < work.rows.count; row++) load_sum(work, block, row);
    multiply(work, block.count * product.weights(),
             (from_zero ? abi::BlockStep::opens : 0) | (stays_open ? 0 : abi::BlockStep::closes) |
                 (overlaps_swiglu_ ? abi::BlockStep::announces : 0) | (frees ? abi::BlockStep::frees : 0));
    for (uint32_t row = 0; row < work.rows.count; row++) {
      if (work.closes) {
        store_sum(work, block, row);
      } else {
        pack_tiles(grid_buffer(Writer::workspace), waiting_sum(work, block, row),
                   block.count * product.weights(), tile::side, tile::Format::fp32)
            .step.op = abi::Op::pack_closed;
      }
    }
  }

  // Where an unfinished sum lies in the workspace, in bytes. Each part overwrites the one before.
  Index waiting_sum(const PanelWork& work, const Extent& block, uint32_t row) const {
    return (block.first * layout_.pass_rows + row * block.count) * (work.product.weights() * sum_bytes) +
           layout_.parts.x_slots * abi::x_piece_bytes;
  }

  void load_sum(const PanelWork& work, const Extent& block, uint32_t row) {
    const graph::MatmulNode& node = *work.product.matmul;
    const bool is_bias = work.opens && node.addend_kind == graph::Addend::bias;
    NamedStep& begin = add(is_bias ? abi::Op::begin_bias : abi::Op::begin_load);
    begin.source = work.opens ? stream_buffer : grid_buffer(Writer::workspace);
    abi::DstStep& dst = begin.step.dst;
    if (!is_bias)
      dst.bytes = offset(work.opens ? row * block.count * sum_bytes : waiting_sum(work, block, row));
    dst.tiles = block.count * work.product.weights();
    dst.stored_rows = is_bias ? matrix_of(*node.addend).stored_rows() : tile::side;
    dst.rows = tile::side;
    dst.turn = row == 0 ? abi::DstStep::first : abi::DstStep::second;
  }

  void multiply(const PanelWork& work, uint32_t columns, uint32_t flags) {
    const TensorShape& weight = matrix_of(work.product.matmul->weight);
    NamedStep& named = add(abi::Op::sum_block);
    named.source = grid_buffer(Writer::workspace);
    named.second_source = grid_buffer(Writer::chain);
    abi::BlockStep& step = named.step.block;
    step.k_tiles = work.k.count;
    step.b_tile_bytes = weight.tile_bytes();
    step.b_format = hardware_code(weight.format);
    step.phases = phases_of(work.product.matmul->fidelity, weight.format);
    step.rows = work.rows.count;
    step.columns = columns;
    step.x_slots = layout_.parts.x_slots;
    step.weight_slots = layout_.grid.weight_slots;
    step.flags = flags;
  }

  void store_sum(const PanelWork& work, const Extent& block, uint32_t row) {
    const Product& product = work.product;
    const Port y = port(*product.y);
    if (product.up != nullptr) {
      const uint32_t gate_rows = block.count * dst_tile_rows, vectors = gate_rows / odd_columns;
      VectorLoop swiglu = swiglu_loop(gate_rows, vectors);
      if (overlaps_swiglu_) swiglu.before = swiglu_constants().then(swiglu.before);
      run(swiglu, 0, vectors - 1);
      if (overlaps_swiglu_) steps().back().step.op = abi::Op::vector_closed;
    }
    NamedStep& pack = pack_tiles(grid_buffer(Writer::packer), 0, block.count, tile::side, y.matrix.format);
    if (product.up == nullptr || overlaps_swiglu_) pack.step.op = abi::Op::pack_closed;
    pack.step.dst.relu = product.matmul->relu ? 1 : 0;
    commit(pack, grid_buffer(Writer::packer), block.count * y.matrix.tile_bytes());
    transfer(abi::Op::store, y, work.rows.first + row, work.columns.first + block.first, block.count).source =
        grid_buffer(Writer::packer);
  }

  const Sweep& sweep_;
  const SweepLayout& layout_;
  const SweepShare& share_;
  // The pack hart then runs SwiGLU, which waits for the next sum to be cleared. A sum that is loaded instead
  // would wait for all packing.
  bool overlaps_swiglu_;
};

// Where each of `parts` shares starts, and then the total. The longer ones start at share `turn`, which moves
// on past them, so that several weights together are dealt evenly too.
std::vector<uint32_t> edges_of(uint32_t total, uint32_t parts, uint32_t& turn) {
  std::vector<uint32_t> edges{0};
  for (uint32_t part = 0; part < parts; part++)
    edges.push_back(edges.back() + total / parts + ((part + parts - turn) % parts < total % parts ? 1 : 0));
  turn = (turn + total) % parts;
  return edges;
}

template <class Value>
std::vector<uint32_t> by_seat(const Grid& grid, Value value) {
  std::vector<uint32_t> values;
  values.reserve(grid.seats.size());
  for (const std::optional<Grid::Seat>& seat : grid.seats) values.push_back(seat ? value(*seat) : 0);
  return values;
}

SweepLayout lay_out(const Sweep& sweep, const Grid& grid, const TensorShape& x) {
  const uint32_t most_rows = ceil_div(x.tile_rows(), grid.rows),
                 pass_rows = std::min(most_rows, abi::pass_rows);
  std::vector<uint32_t> rounds, round_columns;
  uint32_t widest = 0;
  for (const Product& product : sweep.products) {
    const uint32_t columns = ceil_div(product.tile_columns(), grid.columns) * product.weights();
    const uint32_t width =
        round_up(ceil_div(columns, ceil_div(columns, grid.most_round_columns())), abi::dst_tiles);
    rounds.push_back(ceil_div(columns, width));
    round_columns.push_back(width / product.weights());
    widest = std::max(widest, width);
  }
  return {grid,
          x.tile_columns(),
          ceil_div(most_rows, abi::pass_rows),
          pass_rows,
          Parts::of(grid, pass_rows, x.tile_columns(), widest),
          std::move(rounds),
          std::move(round_columns)};
}

}  // namespace

NodeSteps write_steps(const Sweep& sweep, const NodeContext& context) {
  const Grid& grid = *context.placement.grid;
  const TensorShape x = context.graph.shape_of(sweep.x());
  SweepLayout layout = lay_out(sweep, grid, x);
  uint32_t row_turn = 0, column_turn = 0;
  const std::vector<uint32_t> row_edges = edges_of(x.tile_rows(), grid.rows, row_turn);
  layout.first_row =
      context.own.index(by_seat(grid, [&](const Grid::Seat& seat) { return row_edges[seat.row]; }));
  std::vector<std::vector<uint32_t>> column_edges;
  for (const Product& product : sweep.products) {
    const auto& edges =
        column_edges.emplace_back(edges_of(product.tile_columns(), grid.columns, column_turn));
    layout.first_column.push_back(
        context.own.index(by_seat(grid, [&](const Grid::Seat& seat) { return edges[seat.column]; })));
  }
  for (const abi::Flow flow : {abi::x_flow, abi::weight_flow}) {
    layout.neighbours_variable[flow] = context.own.variable(by_seat(grid, [&](const Grid::Seat& seat) {
      const auto& [before, after] = seat.chains[flow];
      return (before ? packed(*before) : 0U) | (after ? packed(*after) : 0U) << 16;
    }));
  }

  NodeSteps steps;
  std::map<std::optional<SweepShare>, uint32_t> list_of;
  for (const std::optional<Grid::Seat>& seat : grid.seats) {
    std::optional<SweepShare> share;
    if (seat) {
      share = {row_edges[seat->row + 1] - row_edges[seat->row], {}};
      for (const std::vector<uint32_t>& edges : column_edges)
        share->columns.push_back(edges[seat->column + 1] - edges[seat->column]);
    }
    const auto [known, is_new] = list_of.try_emplace(share, steps.lists.size());
    if (is_new)
      steps.lists.push_back(share ? SweepWriter{sweep, context, layout, *share}.write() : StepList{});
    steps.list_of_member.push_back(known->second);
  }
  return steps;
}

}  // namespace fttt::library
